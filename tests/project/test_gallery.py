import pytest
from markdown_pages import ROOT

import sigma
from sigma.interop.bundled import examples


@pytest.mark.parametrize("example", [each for each in examples() if not each.is_part], ids=lambda each: each.name)
def test_its_command_runs(example, shell):
    assert shell(example.command).strip()


def test_the_gallery_has_every_model_with_its_command():
    rows = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8").splitlines()
    for example in examples():
        found = [row for row in rows if row.startswith(f"| [{example.name}]")]
        assert found, f"{example.name} is missing"
        assert example.is_part or f"`{example.command}`" in found[0]


def test_a_bare_name_loads_a_bundled_model_unless_a_copy_is_at_hand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Mine" not in sigma.load("slam").predicates
    (tmp_path / "slam.sigma").write_text("PREDICATE Mine()")
    assert "Mine" in sigma.load("slam").predicates
