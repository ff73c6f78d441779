"""What follows a decision in a reflective agent: an impasse begins a substate, and a result ends one."""

from __future__ import annotations

from sigma.vm.addressing import Cell, Table
from sigma.vm.header import FAULT, HALTED, STALE, TOO_DEEP, UNDO_LOG
from sigma.vm.inference import decisions
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.operators import ROUNDING
from sigma.vm.reflection import cells, chunks, minimax, records, search, substates, tracing
from sigma.vm.reflection.records import ABOVE, NO_OPERATOR, NONE, SHARED, TIE, UNCHANGED, Frame, Reflection
from sigma.vm.reflection.substates import at_offset, candidate, candidate_count, is_searching, top
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import START, USED, fail

NO_IMPASSE = -1
# A substate's trail is compacted each time that it doubles, once it is this long, so that a long thought does not grow.
LONG_TRAIL = 2**12


@inlined
def _is_stale(ints: Ints) -> bool:
    return ints[STALE] & 1 != 0


@fallible
def begin_decision(ints: Ints, r: Cell) -> None:
    ints[r + Reflection.UNDO_MARK], ints[r + Reflection.PREVIOUS] = (
        ints[ints[UNDO_LOG] + USED],
        substates.selected(ints, r),
    )
    ints[r + Reflection.CHANCE] = ints[r + Reflection.PREFERRED + USED] = 0


@kernel
def _list_best(code: Ints, ints: Ints, reals: Reals, decision: int, buffer: int) -> None:
    """The candidates that a decision could take."""
    low, high = decisions.score(code, ints, reals, decision, 0)
    work, floor = code[decision + decisions.WORK], -decisions.LARGEST
    if code[decision + decisions.SELECTION] == decisions.BEST:
        floor = decisions.top_score(ints, work, low, high) - decisions.TIE
    for column in range(low, high):
        if reals[work + column] >= floor:
            cells.append(ints, buffer, column)


@fallible
@kernel
def list_operators(code: Ints, ints: Ints, reals: Reals, r: Cell, decision: Table) -> None:
    """Make the decision of Selected, and note what it was between."""
    ints[r + Reflection.CANDIDATES + USED] = ints[r + Reflection.KEPT] = 0
    if not _is_stale(ints):
        _list_best(code, ints, reals, decision, r + Reflection.CANDIDATES)
    count = ints[r + Reflection.OPEN_COUNT] = candidate_count(ints, r)
    for number in range(count):
        ints[r + Reflection.KEPT] |= int(candidate(ints, r, number) == ints[r + Reflection.PREVIOUS])
    if code[decision + decisions.SELECTION] != decisions.BEST:
        decisions.decide_row(code, ints, reals, decision, 0)
        ints[r + Reflection.CANDIDATES + USED] = 0
        if count != 0:
            cells.append(ints, r + Reflection.CANDIDATES, substates.selected(ints, r))


@fallible
@kernel
def list_preferred(code: Ints, ints: Ints, reals: Reals, r: Cell, decision: Table) -> None:
    """The best of what results propose for the state above. Failing any, the tied operators that they leave."""
    frame, negations, preferred = top(ints, r), code[decision + decisions.NEGATIONS], r + Reflection.PREFERRED
    _list_best(code, ints, reals, decision, preferred)
    if (
        ints[preferred + USED] == 0
        and row_buffers.written(ints, negations, 0)
        and frame != 0
        and ints[frame + Frame.KIND] == TIE
    ):
        for at in range(frame + Frame.SIZE, frame + Frame.SIZE + ints[frame + Frame.COUNT]):
            if row_buffers.cell(ints, reals, negations, 0, ints[at]) < 1.0:
                cells.append(ints, preferred, ints[at])


@inlined
def _report(ints: Ints, r: int, event: int, kind: int, detail: int) -> None:
    ints[r + Reflection.EVENT], ints[r + Reflection.EVENT_KIND], ints[r + Reflection.EVENT_DETAIL] = event, kind, detail


@inlined
def _take_candidates(ints: Ints, r: int) -> None:
    frame = top(ints, r)
    substates.set_candidates(ints, r, frame + Frame.SIZE, ints[frame + Frame.COUNT])


@kernel
def _finish_search(ints: Ints, reals: Reals, r: int) -> None:
    slot, whole = minimax.evaluate(ints, reals, r)
    if ints[top(ints, r) + Frame.TAINTED] == 0 and ints[r + Reflection.LEARNS_SEARCHES] != 0:
        tracing.note_lines(ints, reals, r, slot, whole != 0)
    minimax.choose(ints, reals, r, slot)
    _report(ints, r, records.SEARCHED_OUT, TIE, ints[top(ints, r) + Frame.NODES])
    substates.pop(ints, reals, r)
    substates.select_any(ints, reals, r)


@kernel
def _go_on(ints: Ints, reals: Reals, r: int, moved: bool) -> None:
    """The state that a substate has come back to chooses among the candidates, or a search takes them as its own."""
    if not is_searching(ints, r):
        substates.select_any(ints, reals, r)
        ints[r + Reflection.IDLE] = int(not moved and candidate_count(ints, r) == 0)
    elif ints[top(ints, r) + Frame.VISITING] != 0 and not moved:
        if not search.settle(ints, reals, r):
            _finish_search(ints, reals, r)
    elif not search.arrive(ints, reals, r, 0):
        _finish_search(ints, reals, r)


@kernel
def _look_ahead(ints: Ints, reals: Reals, r: int, settled: bool, tainted: bool) -> None:
    if substates.push(ints, reals, r, TIE, True, settled, False):
        ints[top(ints, r) + Frame.TAINTED] |= int(tainted or ints[r + Reflection.DEPTH] > 1)
        _report(ints, r, records.BEGAN, TIE, 0)
        search.begin(ints, reals, r)


@kernel
def _give_up(ints: Ints, reals: Reals, r: int, depth: int) -> None:
    """End the substates from a depth on. One whose own substate leaves it stuck has nothing to offer either."""
    acted = False
    while ints[FAULT] == 0:
        frame = top(ints, r)
        kind, settled, tainted = ints[frame + Frame.KIND], ints[frame + Frame.SETTLED], ints[frame + Frame.TAINTED]
        _take_candidates(ints, r)
        _report(ints, r, records.GAVE_UP, kind, ints[frame + Frame.BORN])
        ints[frame + Frame.TAINTED] = 1
        acted = substates.pop(ints, reals, r) & substates.ACTED != 0
        in_substate = ints[r + Reflection.DEPTH] != 0 and not is_searching(ints, r)
        no_other = max(ints[r + Reflection.OPEN_COUNT], candidate_count(ints, r)) <= 1
        stuck = in_substate and no_other and not acted and kind != TIE
        if in_substate:
            ints[top(ints, r) + Frame.GAVE_UP] = 1
        if ints[r + Reflection.DEPTH] < depth and not stuck:
            if acted:
                ints[r + Reflection.CANDIDATES + USED] = 0
            if candidate_count(ints, r) > 1 and ints[r + Reflection.LOOKAHEAD] != 0 and not is_searching(ints, r):
                _look_ahead(ints, reals, r, settled != 0, tainted != 0 or kind != TIE)
            else:
                _go_on(ints, reals, r, acted)
            return


@kernel
def _give_result(ints: Ints, reals: Reals, r: int, chunk: int) -> None:
    """End the deepest substate. A result that neither changes nor prefers anything leaves a tie to chance."""
    frame, preferred = top(ints, r), r + Reflection.PREFERRED
    kind, born = ints[frame + Frame.KIND], ints[frame + Frame.BORN]
    if chunk == 0 and tracing.is_traced(ints, r):
        tracing.note_memory(ints, r)
        tracing.note_list(ints, r, tracing.CHOICE, preferred)
        if ints[frame + Frame.TAINTED] == 0:
            tracing.offer(ints, r)
    _take_candidates(ints, r)
    if chunk != 0:  # whose search, if it stands for one, taints nothing
        ints[frame + Frame.SEARCHES] = 0
    moved = substates.pop(ints, reals, r) != 0
    if moved or kind != TIE or ints[preferred + USED] != 0:
        substates.set_candidates(ints, r, ints[preferred + START], ints[preferred + USED])
    if chunk != 0:
        _report(ints, r, records.USED_CHUNK, kind, ints[chunk + chunks.Leaf.NUMBER])
        if tracing.is_traced(ints, r):
            tracing.note_list(ints, r, tracing.CHUNK, r + Reflection.BINDINGS)
    else:
        _report(ints, r, records.GAVE_RESULT, kind, born)
        if tracing.is_traced(ints, r):
            tracing.note_pair(ints, r, tracing.SUBSTATE, born, 0)
    _go_on(ints, reals, r, moved or kind == UNCHANGED)


@kernel
def _begin(ints: Ints, reals: Reals, r: int, kind: int, settled: bool) -> None:
    """Make a substate, unless a chunk has its result."""
    searches = ints[r + Reflection.DEEPEST] == 0
    if not searches and ints[r + Reflection.DEPTH] >= ints[r + Reflection.DEEPEST]:
        fail(ints, TOO_DEEP, ints[r + Reflection.PREVIOUS] if kind == UNCHANGED else NO_OPERATOR)
    elif substates.push(ints, reals, r, kind, searches, settled, False):
        leaf = chunks.match(ints, reals, r) if ints[r + Reflection.OVERRIDDEN] == 0 else 0
        if leaf != 0 and ints[leaf + chunks.Leaf.NUMBER] != chunks.FUTILE:
            chunks.fire(ints, reals, r, leaf)
            _give_result(ints, reals, r, leaf)
            return
        ints[top(ints, r) + Frame.TAINTED] |= int(leaf != 0)
        _report(ints, r, records.BEGAN, kind, 0)
        if searches:
            search.begin(ints, reals, r)


@inlined
def _is_same(ints: Ints, r: int, frame: int, kind: int) -> bool:
    """Whether a frame was made by the impasse that is met now."""
    if ints[frame + Frame.KIND] != kind or ints[frame + Frame.SEARCHES] != 0:
        return False
    if kind != TIE:
        return kind == NONE or ints[frame + Frame.OPERATOR] == ints[r + Reflection.PREVIOUS]
    same = ints[frame + Frame.COUNT] == candidate_count(ints, r)
    for number in range(candidate_count(ints, r) if same else 0):
        same &= ints[frame + Frame.SIZE + number] == candidate(ints, r, number)
    return same


@kernel
def _repeated_depth(ints: Ints, reals: Reals, r: int, kind: int) -> int:
    """The depth of the substate that began with this impasse and this memory, or 0.

    One that chooses by chance could go round among several impasses, so it looks at those above it as well.
    """
    frame, depth = top(ints, r), ints[r + Reflection.DEPTH]
    wanders = ints[frame + Frame.GAVE_UP] != 0
    if not (wanders or _is_same(ints, r, frame, kind)) or cells.compact(ints, reals, r, ints[frame + Frame.BIRTH]) != 0:
        return 0
    while not _is_same(ints, r, frame, kind):
        if ints[frame + Frame.LIKE_PARENT] == 0:
            return 0
        frame, depth = at_offset(ints, r, ints[frame + Frame.PARENT]), depth - 1
    return depth


@inlined
def _impasse(ints: Ints, r: int, changed: bool) -> int:
    """While memory is still changing, only a tie is an impasse."""
    if not changed and ints[r + Reflection.DEEPEST] != 0 and not _is_stale(ints):
        if candidate_count(ints, r) == 0:
            return NONE
        if ints[r + Reflection.KEPT] != 0 and ints[r + Reflection.FRESH] == 0:
            return UNCHANGED
    return TIE if candidate_count(ints, r) > 1 else NO_IMPASSE


@kernel
def _imagine(ints: Ints, reals: Reals, r: int, changed: bool) -> None:
    """Take a search one cycle further. In an imagined state, a tie is a branch."""
    kind, going = _impasse(ints, r, changed), True
    _report(ints, r, records.IMAGINED, TIE, 0)
    search.check_limits(ints, r)
    if ints[top(ints, r) + Frame.VISITING] == 0:
        ending = search.ending_now(ints, reals, r)
        if ending == 0 and kind == UNCHANGED:
            _begin(ints, reals, r, kind, True)
        else:
            going = search.arrive(ints, reals, r, ending)
    elif not search.observe(ints, reals, r):
        going = ints[FAULT] != 0 or search.move_on(ints, reals, r)
    elif changed:
        going = search.arrive(ints, reals, r, 0)
    elif kind == NONE:
        _begin(ints, reals, r, kind, True)
    else:
        going = search.settle(ints, reals, r)
    if not going and ints[FAULT] == 0:
        _finish_search(ints, reals, r)


@kernel
def _note_changes(ints: Ints, reals: Reals, r: int) -> bool:
    """Trail the decision, and pass if it changed memory. The real state has none above it to give results to."""
    mark, frame = cells.trail_end(ints, r), top(ints, r)
    cells.trail_decision(ints, r)
    if ints[r + Reflection.RESULT] != 0 and (frame == 0 or ints[frame + Frame.HAS_ABOVE] == 0):
        cells.empty_parts(ints, reals, r, ABOVE)
        ints[r + Reflection.RESULT] = 0
    count = cells.net_changes(ints, reals, r, mark) if cells.trail_end(ints, r) != mark else 0
    if frame == 0:
        ints[r + Reflection.TRAIL + USED] = 0
    elif ints[frame + Frame.SEARCHES] != 0:
        ints[frame + Frame.TAINTED] |= ints[r + Reflection.CHANCE] | ints[r + Reflection.OVERRIDDEN]
    else:
        by_chance = ints[r + Reflection.OPEN_COUNT] > candidate_count(ints, r) and ints[r + Reflection.RESULT] == 0
        ints[frame + Frame.TAINTED] |= ints[r + Reflection.CHANCE] | ints[r + Reflection.OVERRIDDEN] | int(by_chance)
        for number in range(count):
            cell = ints[cells.change_at(ints, r, number) + cells.CELL]
            ints[frame + Frame.TAINTED] |= int(cells.has_role(ints, cells.part_of(ints, r, cell), SHARED))
        if cells.trail_end(ints, r) - ints[frame + Frame.BIRTH] > max(LONG_TRAIL, 2 * ints[frame + Frame.COMPACTED]):
            ints[frame + Frame.COMPACTED] = cells.ENTRY * cells.compact(ints, reals, r, ints[frame + Frame.BIRTH])
    return count != 0


@inlined
def _halts(ints: Ints, reals: Reals, r: int) -> bool:
    ints[r + Reflection.WORD] = cells.read(ints, ints[r + Reflection.HALT_PART], 0)
    return ints[r + Reflection.DEPTH] == 0 and reals[r + Reflection.WORD] > ROUNDING


@fallible
@kernel
def reflect(ints: Ints, reals: Reals, r: Cell) -> None:
    """The other closed predicates have been decided, and the candidates for Selected are listed."""
    if not substates.begin_change(ints, r):
        return
    changed, ints[r + Reflection.RAN_AT] = _note_changes(ints, reals, r), ints[r + Reflection.DEPTH]
    ints[r + Reflection.EVENT], ints[r + Reflection.IDLE] = records.NOTHING, 0
    if ints[FAULT] != 0:
        return
    if is_searching(ints, r):
        _imagine(ints, reals, r, changed)
    elif ints[r + Reflection.RESULT] != 0:
        _give_result(ints, reals, r, 0)
    else:
        if tracing.is_traced(ints, r):
            at_rest = not _is_stale(ints) and (candidate_count(ints, r) == 0 or ints[r + Reflection.KEPT] != 0)
            tracing.note_pair(ints, r, tracing.OUTCOME, int(_is_stale(ints)), int(at_rest))
        kind = _impasse(ints, r, changed)
        if kind != NO_IMPASSE and _halts(ints, reals, r):  # there is no need to think, nor to choose
            kind, ints[r + Reflection.CANDIDATES + USED] = NO_IMPASSE, 0
        depth = _repeated_depth(ints, reals, r, kind) if kind != NO_IMPASSE and ints[r + Reflection.DEPTH] != 0 else 0
        if kind == NO_IMPASSE:
            _go_on(ints, reals, r, changed)
        elif depth != 0:
            _give_up(ints, reals, r, depth)
        else:
            _begin(ints, reals, r, kind, not changed)
    ints[HALTED] = int(_halts(ints, reals, r))


@fallible
@kernel
def resume(ints: Ints, reals: Reals, r: Cell) -> None:
    """Begin a saved thought again. The message is a frame, with its operators."""
    words = ints[r + Reflection.MESSAGE + START]
    if not substates.begin_change(ints, r):
        return
    substates.set_candidates(ints, r, words + Frame.SIZE, ints[words + Frame.COUNT])
    ints[r + Reflection.PREVIOUS], searches = ints[words + Frame.OPERATOR], ints[words + Frame.SEARCHES] != 0
    if substates.push(ints, reals, r, ints[words + Frame.KIND], searches, ints[words + Frame.SETTLED] != 0, True):
        ints[top(ints, r) + Frame.TAINTED] |= ints[words + Frame.TAINTED]
        if searches:
            search.begin(ints, reals, r)
