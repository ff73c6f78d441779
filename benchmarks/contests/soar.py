"""A Soar agent with everything turned off that would slow it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

SETTINGS = ("trace 0", "soar timers off", "soar stop-phase input", "soar wait-snc on", "srand 1")
OUTPUT_RULES = (
    "sp {send (state <s> ^operator.name <n> ^io.output-link <out>) --> (<out> ^move <n>)}",
    "sp {clear (state <s> ^operator.name <n> ^io.output-link <o>) (<o> ^move {<m> <> <n>}) --> (<o> ^move <m> -)}",
)


def soar_agent(*commands: str) -> Any:
    import soar_sml as sml

    kernel = sml.Kernel.CreateKernelInCurrentThread(True, sml.Kernel.kSuppressListener)  # or it opens a port
    kernel.thisown = False  # it must outlive this function
    kernel.SetAutoCommit(False)
    agent = kernel.CreateAgent("peer")
    agent.SetOutputLinkChangeTracking(False)
    for command in (*SETTINGS, *commands):
        reply = agent.ExecuteCommandLine(command)
        if not agent.GetLastCommandLineResult():
            raise RuntimeError(f"Soar refused {command!r}: {reply}")
    return agent


def decider(agent: Any) -> Callable[[], str]:
    """A function that commits the inputs, runs one decision, and reads the operator's name from the output link."""
    for rule in OUTPUT_RULES:
        agent.ExecuteCommandLine(rule)
    agent.Commit()
    agent.RunSelf(1)
    commit, run, read = agent.Commit, agent.RunSelf, agent.GetOutputLink().GetParameterValue

    def decide() -> str:
        commit()
        run(1)
        return read("move")

    return decide
