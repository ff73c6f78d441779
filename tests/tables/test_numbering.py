"""The compiled numbering of cells, against a dict."""

import numpy as np
import pytest

from sigma.vm.factorise import numbered

POOLS = {
    "letters": np.array(list("abcé")),
    "words": np.array([f"{'w' * (number % 9)}{number}" for number in range(900)]),
    "swapped bytes": np.array(["ab", "ba", "b", ""], ">U2"),
    "floats": np.arange(-500, 500) / 4,
    "objects": np.array(["a", None, 2.5, (1, 2)], object),
}


@pytest.mark.parametrize("length", [0, 1, 2, 3000])
@pytest.mark.parametrize("pool", POOLS)
def test_cells_are_numbered_in_order_of_first_appearance(pool, length):
    cells = np.random.default_rng(0).choice(POOLS[pool], 2 * length)[::2]
    firsts, numbers = numbered(cells)
    distinct = {cell: number for number, cell in enumerate(dict.fromkeys(cells.tolist()))}
    assert numbers.tolist() == [distinct[cell] for cell in cells.tolist()]
    assert firsts.tolist() == [cells.tolist().index(cell) for cell in distinct]
