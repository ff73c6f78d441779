"""Input past a limit is refused with its cause, large models load, and no text raises anything but a SigmaError."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from sigma.errors import SigmaError
from sigma.language import ModelError, limits, load, parse, parse_percepts, write_list

WIDE = "TYPE t = 1..100000 PREDICATE P(a:t b:t) closed CONDITIONAL Wide Actions: P(a:a b:b) Function(a,b): "
REFUSED = {
    "brackets": ("PARAMETER p = " + "(" * 100_000 + "1" + ")" * 100_000, "nested more than 100"),
    "lists": (WIDE + "[" * 100_000 + "1" + "]" * 100_000, "nested more than 100"),
    "sums": ("PARAMETER p = " + "1+" * 100_000 + "1", "more than 100 operators"),
    "powers": ("PARAMETER p = " + "1^" * 100_000 + "1", "more than 100 operators"),
    "signs": ("PARAMETER p = " + "-" * 100_000 + "1", "more than 100 operators"),
    "arguments": ("PARAMETER p = min(" + "1," * 1000 + "1)", "more than 100 operators"),
    "tower": ("PARAMETER p = 9^9^9^9", "too large a number"),
    "digits": ("PARAMETER p = " + "9" * 100_000, "too large a number"),
    "type": ("TYPE t = 0..1e18", "type t is too large"),
    "integer": ("TYPE t = 1e18..1e18", "too large an integer"),
    "table": (WIDE + "uniform", "function Wide is too large: it has 10,000,000,000 cells"),
    "errors": ("TYPE t =\n" * 100_000, "stopped after 100 errors"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refused(kind):
    text, cause = REFUSED[kind]
    with pytest.raises(ModelError, match=cause) as caught:
        parse(text)
    assert len(str(caught.value)) < 30_000


def test_files_that_are_no_models(tmp_path):
    (tmp_path / "image.sigma").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with open(tmp_path / "huge.sigma", "wb") as huge:
        huge.truncate(limits.MAX_FILE_SIZE + 1)
    for depth in range(limits.MAX_IMPORT_DEPTH + 2):
        (tmp_path / f"{depth}.sigma").write_text(f'IMPORT "{depth + 1}.sigma"')
    causes = {
        ".": "a directory",
        "image.sigma": "not text",
        "huge.sigma": "64 MiB",
        "0.sigma": "nested",
        "\0": "read|not text",
    }
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        causes["pipe"] = "a device or a pipe"
    for name, cause in causes.items():
        (tmp_path / "main.sigma").write_text(f'IMPORT "{name}"')
        for path in (name, "main.sigma"):
            with pytest.raises(ModelError, match=cause):
                load(tmp_path / path)


def test_a_long_chain_needs_no_recursion():
    links = (f"PREDICATE P{i + 1}() CONDITIONAL C{i} Conditions: P{i}() Actions: P{i + 1}()" for i in range(3000))
    model = parse("PREDICATE P0() " + "\n".join(links))
    assert [stratum.predicates[0] for stratum in model.strata] == ["Cycle", *(f"P{i}" for i in range(3001))]


def test_large_types_and_lists():
    values = np.random.default_rng(0).normal(size=(300, 200))
    model = parse(
        f"""TYPE huge = 1..1e9 TYPE a = 1..300 TYPE b = 1..200 PREDICATE P(a:a b:b) signal
        CONDITIONAL C Actions: P(a:a b:b) Function(a,b): {write_list(values)}"""
    )
    assert model.types["huge"].size == 10**9
    assert np.array_equal(model.functions["C"].table.values, values)


CASES = [
    re.findall(r"\s*(?:\w+|\.\.|.)", re.sub("#.*", "", path.read_text(encoding="utf-8")).partition("Expect")[0])
    for path in sorted(Path(__file__).parents[1].glob("cases/*/*.sigma"))
]
PIECES = sorted({piece for case in CASES for piece in case if len(piece) < 8} | {"1e308", "−", '"', "\\", " Function"})


@st.composite
def damaged_models(draw):
    pieces = list(draw(st.sampled_from(CASES)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(pieces)))
        other = st.sampled_from(pieces) | st.sampled_from(PIECES) | st.text(max_size=2)
        pieces[at : at + draw(st.integers(0, 2))] = draw(st.lists(other, max_size=2))
    return "".join(pieces)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(damaged_models())
def test_a_damaged_model_is_refused_or_reads_back(text):
    try:
        model = parse(text)
    except SigmaError as error:
        assert ": error: " in str(error)
    else:
        assert parse(str(model)).strata == model.strata
        with contextlib.suppress(SigmaError):
            parse_percepts(text.rpartition("Perceive:")[2].partition("Run")[0], model)
