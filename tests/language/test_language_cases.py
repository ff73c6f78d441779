"""The acceptance cases: each loads or is rejected as it says, however the file was saved."""

import dataclasses
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from msgspec import Struct

from sigma.language import ModelError, load, parse
from sigma.language.model import Model, Table

TESTS = Path(__file__).parents[1]
VALID = sorted(TESTS.glob("cases/*/*.sigma"))
INVALID = sorted(TESTS.glob("cases_invalid/*.sigma"))


def meaning(item):
    """A model as plain data, without the places at which things were written."""
    if isinstance(item, Table):
        return item.domains, item.cuts, item.values.tolist()
    if isinstance(item, Struct | Model):
        fields = item.__struct_fields__ if isinstance(item, Struct) else [f.name for f in dataclasses.fields(item)]
        return {name: meaning(getattr(item, name)) for name in fields if name not in ("place", "origin", "warnings")}
    if isinstance(item, dict):
        return {key: meaning(value) for key, value in item.items()}
    return [meaning(part) for part in item] if isinstance(item, tuple) else item


@pytest.mark.parametrize("path", VALID, ids=lambda path: path.stem)
def test_a_valid_case_loads_prints_and_pickles(path):
    model = load(path)
    assert model.tests
    assert not model.warnings
    assert meaning(parse(str(model))) == meaning(model)
    assert meaning(pickle.loads(pickle.dumps(model)).with_parameters()) == meaning(model)


@pytest.mark.parametrize("path", INVALID, ids=lambda path: path.stem)
def test_an_invalid_case_gets_one_error_at_its_line(path):
    line, word = re.match(r"# error on line (\d+), naming (.*)", path.read_text(encoding="utf-8")).groups()
    with pytest.raises(ModelError) as caught:
        load(path)
    (error,) = caught.value.diagnostics
    assert (error.place.file, error.place.line) == (str(path), int(line))
    assert word in error.message
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "minus": lambda text: text.replace("-", "−"),
    "en dash": lambda text: text.replace("-", "–"),
    "quotes": lambda text: re.sub('"(.*?)"', r"“\1”", text),
    "no-break spaces": lambda text: re.sub('(".*?")| ', lambda found: found[1] or "\u00a0", text),
    "decomposed": lambda text: text.replace("ö", "o\u0308"),
    "one line": lambda text: re.sub(r"(#.*)?\n", " ", text),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("case", ["text/keywords_as_names", "models/munro", "continuous/semantic_memory"])
def test_the_way_a_file_is_saved_changes_nothing(case, way, tmp_path):
    path = TESTS / "cases" / f"{case}.sigma"
    (tmp_path / "saved.sigma").write_bytes(SAVED[way](path.read_text(encoding="utf-8")).encode())
    assert meaning(load(tmp_path / "saved.sigma")) == meaning(load(path))


@pytest.mark.parametrize("case", ["models/munro", "models/rl_grid", "models/blocks_world"])
def test_the_order_of_declarations_changes_nothing(case):
    text = re.sub("#.*", "", (TESTS / "cases" / f"{case}.sigma").read_text(encoding="utf-8")).partition("TEST")[0]
    parts = re.split("(?=TYPE|PARAMETER|PREDICATE|CONDITIONAL|EVIDENCE)", text)
    np.random.default_rng(0).shuffle(parts)
    assert meaning(parse(" ".join(parts))) == meaning(parse(text))
