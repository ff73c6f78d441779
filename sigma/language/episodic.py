"""Expands the option `episodic` into ordinary predicates and conditionals, as text that is read like an import.

An episode is a numbered copy of the episodic predicates, taken whenever one of them has changed. Episodes are
facts, which are sparse and indexed, so storing one costs the same however many there are.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from sigma.language import syntax
from sigma.language.diagnostics import EXPANSION, Report
from sigma.language.parser import parse_file
from sigma.language.writing import identifier

# Actions on a fact merge by max, so the degree `episode / MAX_EPISODES` finds the latest episode in one pass.
MAX_EPISODES = 2**30

_SHARED = """\
TYPE episode = 0..{most}
PREDICATE Episodes() closed signal lasting
PREDICATE EpisodeChange() signal
PREDICATE CueEpisode(episode:episode)
PREDICATE CueBefore(episode:episode)
PREDICATE EpisodeCued(episode:episode)
PREDICATE EpisodeRuledOut(episode:episode)
PREDICATE EpisodeRecency()
PREDICATE RecalledEpisode(episode:episode)

CONDITIONAL Episode-Count
  Conditions: EpisodeChange() = {c}  Episodes() = {n}
  Where: {c} > 0
  Actions: Episodes() = {n} + 1

CONDITIONAL Episode-By-Number
  Conditions: CueEpisode(episode:{e}) Episodes() = {n}
  Where: {e} > 0, {e} <= {n}
  Actions: EpisodeCued(episode:{e})

CONDITIONAL Episode-Other-Number
  Conditions: CueEpisode() EpisodeCued(episode:{e}) -CueEpisode(episode:{e})
  Actions: EpisodeRuledOut(episode:{e})

CONDITIONAL Episode-Too-Late
  Conditions: CueBefore(episode:{n}) EpisodeCued(episode:{e})
  Where: {e} >= {n}
  Actions: EpisodeRuledOut(episode:{e})

CONDITIONAL Episode-Recency
  Conditions: EpisodeCued(episode:{e}) -EpisodeRuledOut(episode:{e})
  Actions: EpisodeRecency() = {e}/{most}

CONDITIONAL Episode-Recall
  Conditions: EpisodeCued(episode:{e}) EpisodeRecency() = {v}
  Where: abs({e} - {v}*{most}) < .5
  Actions: RecalledEpisode(episode:{e})
"""

_EACH = """
PREDICATE Past{P}(episode:episode{declared}) closed lasting
PREDICATE Cue{P}({bare})
PREDICATE Recalled{P}({bare})

CONDITIONAL {P}-Gained
  Conditions: {now} {now} = {v}  Episodes() = {n}  {past} = {w}
  Where: {e} = {n}, {v} > {w}
  Actions: EpisodeChange()

CONDITIONAL {P}-Lost
  Conditions: {now} = {v}  Episodes() = {n}  {past} {past} = {w}
  Where: {e} = {n}, {v} < {w}
  Actions: EpisodeChange()

CONDITIONAL {P}-Store
  Conditions: EpisodeChange() = {c}  Episodes() = {n}  {now}
  Where: {c} > 0, {e} = {n} + 1
  Actions: {past}

CONDITIONAL {P}-Cued
  Conditions: Cue{now} Cue{now} = {c}  {past} {past} = {w}
  Where: {c} > .5, {w} > .5
  Actions: EpisodeCued(episode:{e}) = 1/({c}*{w})

CONDITIONAL {P}-Differs
  Conditions: Cue{now} Cue{now} = {c}  EpisodeCued(episode:{e}) {past} = {w}
  Where: {c} > .5, {w} <= .5
  Actions: EpisodeRuledOut(episode:{e}) = 1/{c}

CONDITIONAL {P}-Recall
  Conditions: RecalledEpisode(episode:{e}) {past}
  Actions: Recalled{now}
"""


def expand_episodic(declarations: Sequence[syntax.Declaration], report: Report) -> list[syntax.Declaration]:
    """The declarations that episodic memory adds to a model, if it has any."""
    predicates = {
        node.name.text: node
        for node in declarations
        if isinstance(node, syntax.Predicate) and any(o.name.text.lower() == "episodic" for o in node.options)
    }
    if not predicates:
        return []
    taken = _constants(declarations)
    names = {name: identifier(name, taken) for name in "cenvw"}
    parts = [_SHARED.format(most=MAX_EPISODES, **names), *(_each(p, names, taken) for p in predicates.values())]
    implied = parse_file(report.sources.add(EXPANSION, "".join(parts)), report)
    declared = {(type(node), node.name.text) for node in implied if isinstance(node, syntax.Named)}
    for node in declarations:
        if isinstance(node, syntax.Named) and (type(node), node.name.text) in declared:
            report.error(node.name.at, f"episodic memory declares {node.name.text} itself", "choose another name")
    return implied


def _constants(declarations: Sequence[syntax.Declaration]) -> set[str]:
    """The names that a variable cannot have."""
    listed = (node.values for node in declarations if isinstance(node, syntax.Type))
    members = (member for values in listed if isinstance(values, syntax.Set) for member in values.members)
    symbols = {member.text for member in members if isinstance(member, syntax.Token)}
    return symbols | {node.name.text for node in declarations if isinstance(node, syntax.Parameter)}


def _each(node: syntax.Predicate, names: dict[str, str], taken: Container[str]) -> str:
    name = node.name.text
    declared = "".join(f" {argument.name.text}:{argument.type.text}" for argument in node.arguments)
    bound = "".join(f" {a.name.text}:{identifier(f'x{k}', taken)}" for k, a in enumerate(node.arguments, 1))
    now, past = f"{name}({bound.strip()})", f"Past{name}(episode:{names['e']}{bound})"
    return _EACH.format(P=name, declared=declared, bare=declared.strip(), now=now, past=past, **names)
