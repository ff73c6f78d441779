import random
import re
from pathlib import Path

import numpy as np
import pytest
from msgspec import Struct

import sigma
from sigma.cli import main
from sigma.language.authoring.formatting import formatted
from sigma.language.diagnostics import Report, Source, Sources
from sigma.language.parsing.lexemes import lexemes_of
from sigma.language.parsing.parser import parse_file
from sigma.language.parsing.spelling import STRING

ROOT = Path(__file__).parents[2]
FILES = sorted(
    path for folder in ("models", "tests", "benchmarks", "docs") for path in (ROOT / folder).rglob("*.sigma")
)
OFFSETS = {"at", "lead", "start", "end"}

UNTIDY = """

  # A heading.
import "rl_agent"  as red with discount=.9 ,cell=square
type  square={ a,b , "#c" }   # one
parameter p=1 - 2 # two
Predicate P( x : square ! )closed  select = boltzmann( p )


# about C
conditional C conditions : red.Done( ) - P(x:a) P(x:b)=v
    P(x:y)
       # before the tests
 where: v>=1,v<2 function( y , _z_ ):[[1, 0],
  [0,  1]] # rows
 Learning: rate = .1
show P
TEST T Expect: P(x:a)=1 +- .1 mean # split
P()>-1
"""
TIDY = """# A heading.
IMPORT "rl_agent" as red with discount = .9, cell = square
TYPE square = {a, b, "#c"}  # one
PARAMETER p = 1 - 2         # two
PREDICATE P(x:square!) closed select=boltzmann(p)

# about C
CONDITIONAL C
  Conditions: red.Done() -P(x:a) P(x:b) = v
              P(x:y)
  # before the tests
  Where: v >= 1, v < 2
  Function(y,_z_): [[1, 0],
                    [0,  1]]  # rows
  Learning: rate=.1

SHOW P

TEST T
  Expect: P(x:a) = 1 +- .1  mean  # split
          P() > -1
"""


def plain(node):
    if isinstance(node, Struct):
        return type(node), [plain(getattr(node, name)) for name in node.__struct_fields__ if name not in OFFSETS]
    return (
        list(map(plain, node))
        if isinstance(node, list | tuple)
        else node.tolist()
        if isinstance(node, np.ndarray)
        else node
    )


def meaning(text):
    """All that the checker is given, less where it was written; and the comments."""
    report = Report(Sources())
    declarations = parse_file(report.sources.add("", text), report)
    report.raise_errors()
    return plain(declarations), [comment.rstrip() for comment in re.findall(rf"{STRING}|(#.*)", text) if comment]


def scrambled(text, chance):
    """With other spaces, breaks and comments wherever there were some."""
    gaps = [" ", "   ", "\t", "\n", "\n\n\n ", " # why\n", "\n# note\n"]
    lexemes = lexemes_of(Source("", text, 0))
    return "".join(each.gap + chance.choice(gaps) * bool(each.gap) + each.spelling for each in lexemes)


def test_the_layout():
    assert formatted(UNTIDY) == TIDY
    assert formatted("\ufeff" + UNTIDY.replace("\n", "\r\n")) == TIDY.replace("\n", "\r\n")
    assert (formatted(" \n"), formatted("# only")) == ("", "# only\n")


def test_every_model_keeps_its_meaning_and_comments_and_stays_as_it_is_laid_out():
    chance, count = random.Random(0), 0
    for path in FILES:
        text = path.read_text(encoding="utf-8")
        try:
            before = meaning(text)
        except sigma.ModelError:
            continue
        assert meaning(result := formatted(text)) == before and formatted(result) == result, path
        if count % 8 == 0:
            result = formatted(text := scrambled(text, chance))
            assert meaning(result) == meaning(text) and formatted(result) == result, path
        count += 1
    assert count > 150


@pytest.mark.parametrize(
    "body", ["[1 -2]", "[1 - 2, 3]", "[ 1 # a\n, -p\n]", "[\n[1 2]\n[3 p]\n]", "[\n[1,2], # a\n[3,4]\n]"]
)
def test_spaces_that_matter_are_kept(body):
    text = f"CONDITIONAL C Function(x): {body}"
    assert meaning(result := formatted(text)) == meaning(text) and formatted(result) == result


def test_the_command_rewrites_only_files_that_parse(tmp_path, capsys):
    good, bad = tmp_path / "good.sigma", tmp_path / "bad.sigma"
    good.write_text(UNTIDY, encoding="utf-16")
    bad.write_text("TYPE  t = {a")

    def status(*arguments):
        with pytest.raises(SystemExit) as finished:
            main(["format", *map(str, arguments)])
        return finished.value.code or 0

    assert status(good, "--check") == 1 and good.read_text(encoding="utf-16") == UNTIDY
    assert status(tmp_path) == 1 and "bad.sigma:1:" in capsys.readouterr().err
    assert (good.read_text(encoding="utf-8"), bad.read_text()) == (TIDY, "TYPE  t = {a")
    assert (status(good, "--check"), status("rl_corridor")) == (0, 1)
