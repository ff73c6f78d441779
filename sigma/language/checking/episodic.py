"""Expands the option `episodic` into ordinary predicates and conditionals.

An episode is a numbered copy of the episodic predicates, taken whenever one of them has changed. Episodes are
facts, which are sparse and indexed, so storing one costs the same however many there are.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from sigma.language.authoring.writing import identifier
from sigma.language.checking import nearest_episodes
from sigma.language.checking.expansions import filled, listed, read_expansion, with_option
from sigma.language.diagnostics import Report
from sigma.language.parsing import syntax
from sigma.language.parsing.names import constants, option

# Actions on a fact merge by max, so the degree `episode / MAX_EPISODES` finds the latest episode in one pass.
MAX_EPISODES = 2**30
# No distribution has so many values that its likeliest is below this.
LEAST_PEAK = 1e-9

_SHARED = """\
TYPE {o}episode = 0..{most}
PREDICATE Episodes() closed signal lasting
PREDICATE EpisodeChange() signal internal
PREDICATE CueEpisode(episode:{o}episode)
PREDICATE CueBefore(episode:{o}episode)
PREDICATE EpisodeCued(episode:{o}episode) internal
PREDICATE EpisodeRuledOut(episode:{o}episode) internal
PREDICATE EpisodeRecency() internal
PREDICATE RecalledEpisode(episode:{o}episode)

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
PREDICATE Past{P}(episode:{o}episode {bare}) closed lasting
PREDICATE Cue{P}({bare})
PREDICATE EpisodeSeeks{P}({bare}) internal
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

CONDITIONAL {P}-Sought
  Conditions: Cue{now} Cue{now} = {c}
  Where: {c} > .5
  Actions: EpisodeSeeks{now} = 1/{c}

CONDITIONAL {P}-Recall
  Conditions: RecalledEpisode(episode:{e}) {past}
  Actions: Recalled{now}
"""

_CUED = """
CONDITIONAL {P}-Cued
  Conditions: EpisodeSeeks{now} {past} {past} = {w}
  Where: {w} > {least}
  Actions: EpisodeCued(episode:{e}) = 1/{w}

CONDITIONAL {P}-Differs
  Conditions: EpisodeSeeks{now} EpisodeCued(episode:{e}) {past} = {w}
  Where: {w} <= {least}
  Actions: EpisodeRuledOut(episode:{e})
"""

# A row's margin is its total less the count of its top values, so it is above -.5 if the total is over .5 with one top.
_LIKELIEST_IN_CUE = """
PREDICATE EpisodeMargin{P}({rows}) signal internal

CONDITIONAL {P}-Margin
  Conditions: Cue{now} Cue{now} = {c}  Cue{row} = {v}
  Where: {v} > {least}
  Actions: EpisodeMargin{row} = 1 - (1 - sign({v} - {c}))/{c}

CONDITIONAL {P}-Likeliest
  Conditions: Cue{now} Cue{now} = {c}  Cue{row} = {v}  EpisodeMargin{row} = {w}
  Where: {c} <= .5, {c} > {least}, {c} >= {v}, {w} > -.5
  Actions: EpisodeSeeks{now} = 1/{c}
"""

_DOUBTS = """
PREDICATE EpisodeDoubts{P}(episode:{o}episode {bare}) internal

CONDITIONAL {P}-Doubted
  Conditions: EpisodeSeeks{now} EpisodeCued(episode:{e}) {past} = {w}
  Where: {w} <= .5, {w} > {least}
  Actions: EpisodeDoubts{dated}
"""

# One for each unique argument, in which the rival differs from what is sought.
_LIKELIEST_IN_EPISODE = """
CONDITIONAL {P}-Rival-{argument}
  Conditions: EpisodeDoubts{dated} {past} = {w}  Past{P}(episode:{e} {rival}) Past{P}(episode:{e} {rival}) = {v}
  Where: {y} != {x}, {v} >= {w}
  Actions: EpisodeRuledOut(episode:{e}) = 1/{v}
"""


def expand_episodic(declarations: Sequence[syntax.Declaration], report: Report) -> list[syntax.Declaration]:
    """The declarations that episodic memory adds to a model, if it has any."""
    parts, texts = with_option(declarations, "episodic"), []
    taken = constants(declarations) if parts else set()
    names = {name: identifier(name, taken) for name in "aceinvwy"} | {"most": str(MAX_EPISODES)}
    names["last_era"] = str(MAX_EPISODES // 1024 - 1)
    for owner, nodes in parts.items():
        nearest = any(getattr(option(node, "episodic"), "called", False) for node in nodes)
        texts += [(filled(_SHARED + nearest_episodes.SHARED * nearest, owner, names), nodes[0])]
        texts += [(_each(node, owner, names, taken, nearest), node) for node in nodes]
    return read_expansion(texts, "episodic memory", declarations, report)


def _each(node: syntax.Predicate, owner: str, names: dict[str, str], taken: Container[str], nearest: bool) -> str:
    name = node.name.text.removeprefix(owner)
    types = {a.name.text: a.type.text for a in node.arguments}
    variables = {argument: identifier(f"x{k}", taken) for k, argument in enumerate(types, 1)}
    unique = [a.name.text for a in node.arguments if a.mark]
    row = {argument: variable for argument, variable in variables.items() if argument not in unique}
    fields = names | {
        "P": name,
        "bare": listed(types),
        "rows": listed({argument: types[argument] for argument in row}),
        "now": f"{name}({listed(variables)})",
        "row": f"{name}({listed(row)})",
        "past": f"Past{name}(episode:{names['e']} {listed(variables)})",
        "dated": f"{name}(episode:{names['e']} {listed(variables)})",
        "era": (era := identifier("era", types)),
        "offset": (offset := identifier("offset", types)),
        "filed": f"{name}({listed({era: names['a'], offset: names['i']} | variables)})",
        "least": str(LEAST_PEAK if unique else 0.5),
    }
    cued = nearest_episodes.EACH if nearest else _CUED + _DOUBTS * bool(unique)
    parts = [filled(_EACH + cued, owner, fields), filled(_LIKELIEST_IN_CUE, owner, fields) if unique else ""]
    for argument in unique:
        rival = listed(row | {argument: names["y"]})
        own = {"argument": argument, "x": variables[argument], "rival": rival}
        parts.append(filled(nearest_episodes.RIVAL if nearest else _LIKELIEST_IN_EPISODE, owner, fields | own))
    return "".join(parts)
