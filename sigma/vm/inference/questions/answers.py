"""Answering a question that follows the percepts in the input buffer.

It is an inventory, a Question, and then its mentions. The answer follows the solve's summary in the output.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import prng
from sigma.vm.addressing import HIGH, Table
from sigma.vm.header import FAULT, IMPOSSIBLE, LOG_TOTAL, OUTPUT, TOTAL, UNANSWERED
from sigma.vm.inference import rows
from sigma.vm.inference.batched import buckets
from sigma.vm.inference.batched.batches import Network
from sigma.vm.inference.batched.buckets import Contraction
from sigma.vm.inference.batched.graphs import Component, Factor, Node, nodes_of
from sigma.vm.inference.questions import choosing, forests, graphs, pruning
from sigma.vm.inference.questions.graphs import Argument, Distribution, Term, Variable, Workspace
from sigma.vm.inference.questions.records import (
    ANSWERED,
    CONTRADICTED,
    EVIDENCE,
    JOINT,
    LIKELIEST,
    LIKELIEST_GIVEN,
    MARGINALS,
    NO_SUCH_ROW,
    OVER_BUDGET,
    Answer,
    Inventory,
    Mention,
    Question,
)
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import START, USED, extend, fail, fill
from sigma.vm.tensor import lines, live
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, PLAIN
from sigma.vm.tensor.products import narrow_product

# What `eliminate` gives in place of an arithmetic.
FAILED = -1
# In place of a joint's factor.
EVERY_ROW = -1
# To list a row, and to plan for one, take about as long as to work out so many cells.
LISTING_WORK, PLANNING_WORK = 40, 800


@inlined
def _mentions(words: Ints, question: int) -> range:
    first = question + Question.SIZE
    return range(first, first + words[question + Question.MENTIONS] * Mention.SIZE, Mention.SIZE)


@inlined
def _mentioned(words: Ints, ints: Ints, work: int, mention: int) -> int:
    return graphs.variable_at(ints, work, words[mention + Mention.DISTRIBUTION], words[mention + Mention.ROW])


@kernel
def _graph(code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int, perceiving: bool, sums: bool) -> int:
    """The workspace with the rows marked that the question mentions, or 0 if one does not exist or there is a fault."""
    question = inventory + words[inventory + Inventory.END]
    arity = words[question + Question.MENTIONS]
    work = graphs.build(code, words, ints, reals, inventory, arity, perceiving, sums)
    if work != 0 and perceiving:
        for mention in _mentions(words, question):
            variable, column = _mentioned(words, ints, work, mention), words[mention + Mention.COLUMN]
            if variable == 0:
                return 0
            ints[variable + Variable.IS_NEEDED] = 1
            if words[mention + Mention.STRIDE] == 0:
                rows.set_range(ints, variable, column, column + 1)
            else:
                ints[variable + Variable.IS_TARGET] = 1
    return work


@kernel
def _write_marginals(code: Ints, ints: Ints, reals: Reals, work: int, arithmetic: int) -> None:
    component, message = work + Workspace.COMPONENT, ints[work + Network.WORK]
    buckets.backward(code, ints, reals, work, component, 0, arithmetic)
    for at in buckets.contractions(ints, component):
        step, variable = ints[at], ints[ints[at] + Contraction.NODE]
        if ints[step + Contraction.LEFT] == 0:
            buckets.send_left(code, ints, reals, work, step, message, arithmetic)
            low, count = ints[variable + Node.LOW], ints[variable + Node.HIGH] - ints[variable + Node.LOW]
            out, local = ints[variable + Variable.VALUES] + low, ints[variable + Node.LOCAL] + low
            if arithmetic & LOG_DOMAIN != 0:
                narrow_product(reals, out, local, message + low, count, arithmetic)
            else:
                lines.product(reals, out, local, message + low, 1, count, PLAIN)
            lines.scale(reals, out, count, 1.0 / lines.summary(reals, out, count, PLAIN), PLAIN)


@kernel
def eliminate(code: Ints, ints: Ints, reals: Reals, work: int, joint: int, out: int, arithmetic: int) -> int:
    """Find the total, and any message to a `joint` factor. Gives the arithmetic that this took, or FAILED."""
    left_range()
    while True:
        reals[TOTAL], reals[LOG_TOTAL] = 1.0, 0.0
        possible = buckets.forward(code, ints, reals, work + Workspace.COMPONENT, True, arithmetic)
        if possible and joint == EVERY_ROW:
            _write_marginals(code, ints, reals, work, arithmetic)
        elif possible and joint != 0:
            buckets.pass_back_to(code, ints, reals, work, joint, arithmetic)
            buckets.incoming(ints, reals, work, joint, out, arithmetic)
            live.rescale(ints, ints, reals, joint + Factor.SIZE, out, live.NORMALISED, arithmetic)
        if arithmetic & LOG_DOMAIN != 0 or not left_range() or ints[FAULT] not in (0, IMPOSSIBLE):
            return arithmetic if ints[FAULT] == 0 else FAILED
        arithmetic, ints[FAULT] = arithmetic | LOG_DOMAIN, 0


@kernel
def _joint(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, question: int) -> bool:
    """It is the incoming message of a flat factor over the targets."""
    count = words[question + Question.COUNT]
    out, ones = extend(ints, OUTPUT, count), graphs.claim(ints, work, count)
    term = graphs.begin_term(ints, work, work + Workspace.GROUND, ones, words[question + Question.MENTIONS])
    if ints[FAULT] != 0:
        return False
    fill(reals, out, count, 0.0)
    fill(reals, ones, count, 1.0)
    factor = ints[term + Term.FACTOR]
    for mention in _mentions(words, question):
        if words[mention + Mention.STRIDE] != 0:
            graphs.add_edge(ints, factor, _mentioned(words, ints, work, mention), words[mention + Mention.STRIDE])
    graphs.add_term(ints, work, term)
    return pruning.plan(words, ints, reals, work, term) and eliminate(code, ints, reals, work, factor, out, PLAIN) >= 0


@kernel
def _marginals(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, inventory: int) -> bool:
    """For distributions of one row each. The question counts the cells of them all."""
    count, distribution = (
        words[inventory + words[inventory + Inventory.END] + Question.COUNT],
        inventory + Inventory.SIZE,
    )
    out = extend(ints, OUTPUT, count)
    if out == 0:
        return False
    fill(reals, out, count, 0.0)
    for variable in graphs.variables_of(ints, work):
        ints[variable + Variable.VALUES] = out
        out, distribution = out + words[distribution + Distribution.WIDTH], distribution + Distribution.SIZE
    return pruning.plan(words, ints, reals, work, 0) and eliminate(code, ints, reals, work, EVERY_ROW, 0, PLAIN) >= 0


@inlined
def _work_done(ints: Ints, work: int) -> int:
    component = work + Workspace.COMPONENT
    listed, planned = len(graphs.variables_of(ints, work)), len(nodes_of(ints, component))
    return ints[component + Component.WORK] + LISTING_WORK * listed + PLANNING_WORK * planned


@inlined
def _emit_lengths(words: Ints, ints: Ints, inventory: int) -> None:
    distribution = inventory + Inventory.SIZE
    for _ in range(words[inventory + Inventory.DISTRIBUTIONS]):
        for argument in graphs.arguments_of(words, distribution):
            at = extend(ints, OUTPUT, 1)
            if at != 0:
                ints[at] = ints[words[argument + Argument.RANGE] + HIGH]
        distribution = graphs.arguments_of(words, distribution).stop


@inlined
def _log_total(reals: Reals) -> float:
    return np.log(reals[TOTAL]) + reals[LOG_TOTAL]


@kernel
def _assign(code: Ints, words: Ints, ints: Ints, reals: Reals, work: int, inventory: int, arithmetic: int) -> bool:
    question = inventory + words[inventory + Inventory.END]
    count, ints[work + Workspace.SEED] = words[question + Question.COUNT], prng.mix(0, words[question + Question.SEED])
    _emit_lengths(words, ints, inventory)
    out = extend(ints, OUTPUT, count * len(graphs.variables_of(ints, work)))
    if ints[FAULT] != 0 or not pruning.plan(words, ints, reals, work, 0):
        return False
    arithmetic = eliminate(code, ints, reals, work, 0, 0, arithmetic)
    if arithmetic != FAILED:
        choosing.choose_all(code, words, ints, reals, work, out, count, arithmetic)
    return ints[FAULT] == 0


@kernel
def _log_normaliser(code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int, perceiving: bool) -> float:
    """Not a number if it is past the budget."""
    work = _graph(code, words, ints, reals, inventory, perceiving, not perceiving)
    if work != 0:
        pruning.prune_barren(ints, work)
        if pruning.plan(words, ints, reals, work, 0) and eliminate(code, ints, reals, work, 0, 0, PLAIN) != FAILED:
            return _log_total(reals)
    return np.nan


@kernel
def _assign_on_forests(code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int) -> bool:
    """If it can be done, TOTAL is left with the probability of the likeliest assignment."""
    if not forests.decode_all(code, words, ints, reals, inventory):
        return False
    used, distribution = ints[OUTPUT + USED], inventory + Inventory.SIZE
    _emit_lengths(words, ints, inventory)
    for _ in range(words[inventory + Inventory.DISTRIBUTIONS]):
        out = extend(ints, OUTPUT, graphs.row_count(words, ints, distribution))
        if ints[FAULT] != 0 or not forests.write_values(code, words, ints, reals, distribution, out):
            ints[OUTPUT + USED] = used
            return False
        distribution = graphs.arguments_of(words, distribution).stop
    return True


@kernel
def answer(code: Ints, words: Ints, ints: Ints, reals: Reals, inventory: int) -> None:
    question, offset = inventory + words[inventory + Inventory.END], ints[OUTPUT + USED]
    kind, log_probability, answered = words[question + Question.KIND], 0.0, False
    if extend(ints, OUTPUT, Answer.SIZE) == 0:
        return
    maximising = kind in (LIKELIEST, LIKELIEST_GIVEN)
    if kind == LIKELIEST and words[inventory + Inventory.NETWORKS] != 0:
        answered = _assign_on_forests(code, words, ints, reals, inventory)
    work = 0 if answered or ints[FAULT] != 0 else _graph(code, words, ints, reals, inventory, True, not maximising)
    if answered:
        log_probability = _log_total(reals)
    elif work != 0 and kind == EVIDENCE:
        log_probability = _log_normaliser(code, words, ints, reals, inventory, True)
        if ints[FAULT] == 0:
            log_probability -= _log_normaliser(code, words, ints, reals, inventory, False)
        answered = not np.isnan(log_probability)
    elif work != 0 and kind == MARGINALS:
        answered = _marginals(code, words, ints, reals, work, inventory)
    elif work != 0 and maximising:
        answered = _assign(code, words, ints, reals, work, inventory, MAXIMISING)
        if answered:
            log_probability = _log_total(reals)
            log_probability -= _log_normaliser(code, words, ints, reals, inventory, kind == LIKELIEST_GIVEN)
    elif work != 0:
        pruning.prune_barren(ints, work)
        if kind == JOINT:
            answered = _joint(code, words, ints, reals, work, question)
        else:
            answered = _assign(code, words, ints, reals, work, inventory, PLAIN)
    outcome = ANSWERED if answered else OVER_BUDGET if work != 0 else NO_SUCH_ROW
    if ints[FAULT] == IMPOSSIBLE:
        outcome, ints[FAULT] = CONTRADICTED, 0
    at = ints[OUTPUT + START] + offset
    reals[at + Answer.OUTCOME], reals[at + Answer.LOG_PROBABILITY] = outcome, log_probability
    reals[at + Answer.WORK] = _work_done(ints, work) if kind == JOINT and answered else 0


@fallible
@kernel
def record_answer(code: Ints, ints: Ints, reals: Reals, inventory: Table) -> None:
    """Answer a question that lies in the code, after the count of the answer's cells. A cycle fails for want of one."""
    offset = ints[OUTPUT + USED]
    if extend(ints, OUTPUT, 1) != 0:
        answer(code, code, ints, reals, inventory)
    if ints[FAULT] == 0:
        at = ints[OUTPUT + START] + offset
        ints[at] = ints[OUTPUT + USED] - offset - 1
        if reals[at + 1 + Answer.OUTCOME] != ANSWERED:
            fail(ints, UNANSWERED, int(reals[at + 1 + Answer.OUTCOME]))
