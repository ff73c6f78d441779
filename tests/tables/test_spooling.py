"""A large file's rows wait in a temporary file, or in memory if there is no room for one."""

import tempfile

import pytest

from sigma.tables import read_table, spooling


@pytest.mark.parametrize("has_room", [True, False])
def test_spooled_rows_are_read_back_in_any_order(tmp_path, monkeypatch, has_room):
    monkeypatch.setattr(spooling, "MOST_BYTES_IN_MEMORY", 10_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_room else tmp_path / "absent"))
    cells = [f"é{row}" for row in range(5000)]
    (path := tmp_path / "rows.csv").write_text("a,b\n" + "".join(f"{cell},x\n" for cell in cells), "utf-8")
    table = read_table(path)
    assert table.rows(4000, 4002).where(1).endswith("row 4003")
    assert table.whole().columns["a"].cells() == cells
    assert [file.name for file in tmp_path.iterdir()] == ["rows.csv"]
