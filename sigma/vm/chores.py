"""The instructions that do enough work for a call not to matter, and that cannot fail as tests do."""

from __future__ import annotations

from sigma.vm import instructions as op
from sigma.vm.addressing import form
from sigma.vm.continuous import coarsening, convolution, densities, grids, projection, tails
from sigma.vm.header import OUTPUT
from sigma.vm.inference import decisions, networks
from sigma.vm.learning import teaching
from sigma.vm.learning.gradient_rule import descend
from sigma.vm.learning.views import teach_solved
from sigma.vm.numba_support.jit import Ints, Reals, kernel
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import copy, extend, fail, remember


@kernel
def _shape_grid(code: Ints, ints: Ints, reals: Reals, operation: int, at: int) -> None:
    grid = form(code, ints, at)
    if operation == op.BEGIN_GRID:
        grids.begin(ints, reals, grid, code[at + 1], form(code, ints, at + 2))
    elif operation == op.CUT:
        grids.cut(ints, reals, grid, reals[code[at + 1]], code[at + 2])
    elif operation == op.BORROW:
        grids.borrow(
            ints, reals, grid, form(code, ints, at + 1), reals[code[at + 2]], reals[code[at + 3]], code[at + 4]
        )
    elif operation == op.MARK:
        grids.mark(ints, reals, grid, reals[code[at + 1]])
    elif operation == op.FINISH_GRID:
        grids.finish(ints, reals, grid, code[at + 1])
    elif operation == op.PROJECT:
        target, old, source = form(code, ints, at + 1), form(code, ints, at + 2), form(code, ints, at + 3)
        projection.project(ints, reals, grid, target, old, source, code[at + 4], code[at + 5])
    elif operation == op.MEND_ROW:
        values = form(code, ints, at + 1)
        projection.keep_positive(ints, reals, grid, values, code[at + 2], code[at + 3])
        projection.spread_to_atoms(ints, reals, grid, values, grid, values, code[at + 2], code[at + 3], False)
    elif operation == op.CONDENSE:
        old, source = form(code, ints, at + 1), form(code, ints, at + 2)
        coarsening.condense(ints, reals, grid, old, source, code[at + 3], code[at + 4], code[at + 5], code[at + 6])
    elif operation == op.READ_CURVE:
        x, point, line = reals[code[at + 2]], reals[code[at + 3]] != 0.0, form(code, ints, at + 4)
        reals[code[at + 1]] = tails.read(ints, reals, grid, x, point, line, code[at + 5])
    elif operation == op.SQUEEZE:
        weights, count = form(code, ints, at + 2), form(code, ints, at + 3)
        tails.squeeze(reals, form(code, ints, at), code[at + 1], weights, count, code[at + 4] != 0)
    elif operation == op.CONVOLVE:
        out, shift = code[at + 1], reals[code[at + 4]]
        convolution.convolve(ints, reals, grid, out, code[at + 2], code[at + 3], shift, code[at + 5])


@kernel
def do_chore(code: Ints, ints: Ints, reals: Reals, operation: int, at: int) -> None:
    if operation == op.EMPTY:
        relations.empty(ints, reals, code[at])
    elif operation == op.TIDY:
        relations.tidy(ints, reals, code[at])
    elif operation == op.REMEMBER:
        remember(ints, form(code, ints, at), form(code, ints, at + 1))
    elif operation == op.COPY:
        copy(ints, form(code, ints, at), form(code, ints, at + 1), form(code, ints, at + 2))
    elif operation == op.STORE:
        row_buffers.store(
            ints, reals, code[at], form(code, ints, at + 1), form(code, ints, at + 2), reals[code[at + 3]]
        )
    elif operation == op.EMIT:
        count = form(code, ints, at + 1)
        target = extend(ints, OUTPUT, count)
        if target != 0:
            copy(ints, target, form(code, ints, at), count)
    elif operation == op.FAIL:
        fail(ints, code[at], code[at + 1])
    elif operation == op.ENSURE_TOUCHED:
        networks.ensure_touched(code, ints, reals, code[at])
    elif operation == op.PREPARE:
        for network in range(code[at], code[at] + code[at + 1]):
            networks.prepare(code, ints, reals, code[network])
    elif operation == op.SOLVE:
        for network in range(code[at], code[at] + code[at + 1]):
            networks.solve(code, ints, reals, code[network])
    elif operation == op.DECIDE:
        decisions.decide(code, ints, reals, code[at])
    elif operation == op.DECIDE_ROW:
        decisions.decide_row(code, ints, reals, code[at], form(code, ints, at + 1))
    elif operation == op.TEACH:
        teaching.teach(code, ints, reals, code[at], reals[code[at + 1]], code[at + 2], form(code, ints, at + 3))
    elif operation == op.TEACH_SOLVED:
        teach_solved(code, ints, reals)
    elif operation == op.LEARN:
        teaching.learn(code, ints, reals)
    elif operation == op.DESCEND:
        descend(code, ints, reals, code[at])
    elif operation == op.REDRAW:
        densities.redraw(code, ints, reals, code[at], form(code, ints, at + 1))
    elif operation == op.RESHAPE:
        row, span = form(code, ints, at + 1), form(code, ints, at + 2)
        if code[at + 3] != 0:
            row_buffers.reshape_lasting(ints, reals, code[at], row, ints[span], ints[span + 1])
        else:
            row_buffers.reshape(ints, reals, code[at], row, ints[span], ints[span + 1])
    else:
        _shape_grid(code, ints, reals, operation, at)
