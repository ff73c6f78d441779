"""The templates that `episodic(nearest)` adds to those of episodic memory.

A cue first seeks an episode that has all its parts, in three ways whose cost does not depend on its age: by a hash of
the parts, if no episode has more; among the latest episodes; and, if one part is much rarer than the rest, among the
latest that hold it. The last two go back far enough to meet about 1,500 parts. None can find a fit and miss a later
one. If none finds any, the parts that each episode shares are counted.

The parts are indexed by era, a run of 1024 episodes, so that the latest are found without the rest.
"""

# A signature is the sum of the random tags of an episode's parts. It only proposes an episode, which is then checked.
# One number ranks the episodes, by what they share and then by their age.
SHARED = """
TYPE {o}episode_era = 0..{last_era}
TYPE {o}episode_offset = 0..1023
PREDICATE EpisodeEra(era:{o}episode_era) closed signal lasting internal
PREDICATE EpisodeSize() signal internal
PREDICATE EpisodeSignature() signal internal
PREDICATE EpisodeLargest() closed signal lasting internal
PREDICATE EpisodeSigned(signature:{o}episode) closed signal lasting internal
PREDICATE EpisodeCueSize() signal internal
PREDICATE EpisodeCueSignature() signal internal
PREDICATE EpisodeCueCount() signal internal
PREDICATE EpisodeRecent(episode:{o}episode) signal internal
PREDICATE EpisodeRarity() internal
PREDICATE EpisodeShares(episode:{o}episode) signal internal
PREDICATE EpisodeBarred(episode:{o}episode) internal
PREDICATE EpisodeRank() signal internal

CONDITIONAL Episode-Sign
  Conditions: EpisodeChange() = {c}  Episodes() = {n}  EpisodeSignature() = {w}  EpisodeSize() = {v}
              EpisodeLargest() = {y}
  Where: {c} > 0, {e} = mod({w}, {most}), {a} = floor({n}/1024)
  Actions: EpisodeSigned(signature:{e}) = {n} + 1  EpisodeLargest() = max({v}, {y})  EpisodeEra(era:{a})

CONDITIONAL Episode-Same-Signature
  Conditions: EpisodeCueSize() = {v}  EpisodeLargest() = {y}  EpisodeCueSignature() = {w}
              EpisodeSigned(signature:{c}) = {n}
  Where: {v} > 0, {v} > {y} - .5, {c} = mod(round({w}), {most}), {n} > 0, {e} = {n}
  Actions: EpisodeCued(episode:{e})

CONDITIONAL Episode-Recent-Fit
  Conditions: EpisodeRecent(episode:{e}) EpisodeRecent(episode:{e}) = {c}  EpisodeCueSize() = {v}
  Where: {c} > {v} - .5
  Actions: EpisodeCued(episode:{e}) = 2

CONDITIONAL Episode-Near-Other-Number
  Conditions: CueEpisode() = {c}  EpisodeShares(episode:{e}) -CueEpisode(episode:{e})
  Where: {c} > 0
  Actions: EpisodeBarred(episode:{e})

CONDITIONAL Episode-Near-Too-Late
  Conditions: CueBefore(episode:{n}) EpisodeShares(episode:{e})
  Where: {e} >= {n}
  Actions: EpisodeBarred(episode:{e})

CONDITIONAL Episode-Rank
  Conditions: EpisodeShares(episode:{e}) EpisodeShares(episode:{e}) = {c}  -EpisodeBarred(episode:{e})
  Actions: EpisodeRank() = (round({c})*{most} + {e} - 1)/{c}
  Summary: max

CONDITIONAL Episode-Recall-Nearest
  Conditions: EpisodeRank() = {v}
  Where: {v} > 0, {e} = round({v}) + 1 - {most} * floor(({v} + .5)/{most})
  Actions: RecalledEpisode(episode:{e})
"""

# A part's rarity is greater the fewer episodes hold it, and so is merged as a degree is.
EACH = """
PREDICATE EpisodeOutdone{P}({bare}) internal
PREDICATE EpisodeHolds{P}({bare}) internal
PREDICATE EpisodeTag{P}({bare}) closed signal lasting internal
PREDICATE EpisodeNewTag{P}({bare}) signal internal
PREDICATE EpisodeCount{P}({bare}) closed signal lasting internal
PREDICATE EpisodePart{P}({era}:{o}episode_era {offset}:{o}episode_offset {bare}) closed signal lasting internal
PREDICATE EpisodeRarest{P}({bare}) internal

CONDITIONAL {P}-Held
  Conditions: EpisodeChange() = {c}  {now} {now} = {v}  -EpisodeOutdone{now}
  Where: {c} > 0, {v} > {least}
  Actions: EpisodeHolds{now} = 2/{v}

CONDITIONAL {P}-Tag
  Conditions: EpisodeHolds{now} EpisodeTag{now} = {w}
  Where: {w} = 0
  Actions: EpisodeNewTag{now} = 1 + floor(uniform() * {most})

CONDITIONAL {P}-Keep-Tag
  Conditions: EpisodeNewTag{now}
  Actions: EpisodeTag{now}

CONDITIONAL {P}-Sign
  Conditions: EpisodeHolds{now} EpisodeTag{now} = {w}  EpisodeNewTag{now} = {y}
  Actions: EpisodeSignature() = {w} + {y}  EpisodeSize()

CONDITIONAL {P}-Index
  Conditions: Episodes() = {n}  EpisodeHolds{now} EpisodeCount{now} = {c}
  Where: {a} = floor({n}/1024), {i} = {n} - 1024*{a}
  Actions: EpisodePart{filed}  EpisodeCount{now} = {c} + 1

CONDITIONAL {P}-Sign-Cue
  Conditions: EpisodeSeeks{now} EpisodeTag{now} = {w}  EpisodeCount{now} = {y}
  Actions: EpisodeCueSignature() = {w}  EpisodeCueSize()  EpisodeCueCount() = {y}

CONDITIONAL {P}-Recent
  Conditions: EpisodeCueCount() = {y}  Episodes() = {n}  EpisodeSeeks{now} EpisodeEra(era:{a}) EpisodePart{filed}
  Where: 1024*({a} + 1) * {y} > {n} * ({y} - 1500)
  Actions: EpisodeRecent(episode:1024*{a}+{i}+1)

CONDITIONAL {P}-Rarity
  Conditions: EpisodeSeeks{now} EpisodeCount{now} = {y}
  Actions: EpisodeRarity() = 1/(1 + {y})

CONDITIONAL {P}-Rarest
  Conditions: EpisodeSeeks{now} EpisodeCount{now} = {y}  EpisodeRarity() = {v}
              EpisodeCueCount() = {w}  EpisodeCueSize() = {c}
  Where: (1 + {y})*{v} > 1 - 1e-12, {w} > 1500, {w} > 3*{c}*{y}, {y} > 0
  Actions: EpisodeRarest{now} = 2

CONDITIONAL {P}-Cued
  Conditions: EpisodeRarest{now} EpisodeCount{now} = {y}  Episodes() = {n}  EpisodeCueSize() = {c}
              EpisodeEra(era:{a}) EpisodePart{filed}
  Where: 1024*({a} + 1) > {n} * (1 - 1500/({c}*{y}))
  Actions: EpisodeCued(episode:1024*{a}+{i}+1)

CONDITIONAL {P}-Differs
  Conditions: EpisodeSeeks{now} EpisodeCued(episode:{e}) EpisodePart{filed} = {w}
  Where: {a} = floor(({e} - 1)/1024), {i} = {e} - 1 - 1024*{a}, {w} = 0
  Actions: EpisodeRuledOut(episode:{e})

CONDITIONAL {P}-Shared
  Conditions: EpisodeRecency() = {v}  EpisodeSeeks{now} EpisodeEra(era:{a}) EpisodePart{filed}
  Where: {v} = 0
  Actions: EpisodeShares(episode:1024*{a}+{i}+1)
"""

# One for each unique argument. A distribution has no value that another is as likely as.
RIVAL = """
CONDITIONAL {P}-Rival-{argument}
  Conditions: EpisodeChange() = {c}  {now} {now} = {w}  {P}({rival}) {P}({rival}) = {v}
  Where: {c} > 0, {w} <= .5, {y} != {x}, {v} >= {w}
  Actions: EpisodeOutdone{now} = 2/({v} * {w})
"""
