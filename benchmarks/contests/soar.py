"""A Soar agent with everything turned off that would slow it."""

from __future__ import annotations

from typing import Any

SETTINGS = ("trace 0", "soar timers off", "soar stop-phase input", "soar wait-snc on", "srand 1")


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
