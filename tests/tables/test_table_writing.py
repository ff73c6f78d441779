import errno
import io

import numpy as np
import pytest

from sigma.errors import SigmaError
from sigma.files import atomic_write
from sigma.tables import read_table, write_table


def written(table, **options):
    stream = io.StringIO()
    write_table(stream, table, **options)
    return stream.getvalue().splitlines()


def test_rows_and_columns_give_the_same_file():
    lines = ["a,b", "-1,", "2,-0.5"]
    assert written({"a": np.array([-1, 2]), "b": np.array([np.nan, -0.5])}) == lines
    assert written([{"a": -1}, {"a": 2, "b": -0.5}]) == lines
    assert written(iter([(-1, None), (2, -0.5)]), names=["a", "b"]) == lines


def test_a_stream_that_translates_line_ends_adds_none():
    stream = io.TextIOWrapper(raw := io.BytesIO(), newline="\r\n")
    write_table(stream, {"a": [1]})
    stream.flush()
    assert raw.getvalue() == b"a\r\n1\r\n"


def test_formulas_stay_text_and_read_back(tmp_path):
    words = ["=1+1", "+", "-x", "@a", "'=b", "'s", 'a,"b"\nc']
    assert written({"=n": words[:2]}) == ["'=n", "'=1+1", "'+"]
    write_table(tmp_path / "out.csv", {"-word": words, "n": range(7)})
    assert read_table(tmp_path / "out.csv").whole().columns["-word"].cells() == words


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(errno.ENOSPC, "No space"), SigmaError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, raised):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(raised), atomic_write(path, binary=True) as stream:
        stream.write(b"new")
        raise failure
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_write_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as stream:
        stream.write("é")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, "é".encode(), 0o600)


def test_an_unwritable_place_is_named(tmp_path):
    for path in (tmp_path / "absent" / "out.csv", tmp_path):
        with pytest.raises(SigmaError, match="cannot write"):
            write_table(path, {"a": [1]})
