import gzip
from pathlib import Path
from zipfile import ZipFile

import duckdb
import numpy as np
import pytest

from sigma.errors import DataError, LimitError
from sigma.tables import read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")
CLEAN = "Pet,Weight\ndog,1.5\ncafé,-2\ndog,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="pets.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def cells(table):
    return {name: column.cells() for name, column in table.whole().columns.items()}


@pytest.mark.parametrize("expected", [(), ("Pet", "Weight", "Legs")])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ",").replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "\n" + CLEAN.replace("\n", "\n\n  \n"),
        ",\n" + CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        '"Pet" ,"Weight" \n"dog" ,1.5\n"café",-2\ndog,\n',
        '{"Pet": "dog", "Weight": 1.5}\n\n{"Weight": "-2", "Pet": "café"}\r\n{"Pet": "dog"}',
        '[{"Pet": "dog", "Weight": 1.5},\n {"Pet": "café", "Weight": -2}, {"Pet": "dog", "Weight": null}]',
        "My pets\n\n" + CLEAN,
        CLEAN.replace(",\n", ",NaN\n"),
        "My pets,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"Pet","Weight"\n"dog", "1.5"\n"café",-2\ndog,""\n',
        '"Pet"\t"Weight"\n"dog"\t1.5\n"café"\t-2\n"dog"\t""\n',
        " Pet   Weight\n dog   1.5 \n café  -2\n dog   ?\n",
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(read, content, expected):
    table = read(content, missing=["?"], expected=expected)
    pet, weight = table.whole().columns.values()
    assert (table.names, pet.labels, pet.codes.tolist()) == (("Pet", "Weight"), ["dog", "café"], [0, 1, 0])
    np.testing.assert_array_equal(weight.as_numbers(), [1.5, -2, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n1,2\n\n3\n4,5\n", "row 4: expected 2 cells, but found 1"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n", "row 3: expected 2 cells, but found 3"),
        ("a,b\n" + "1,2\n" * 200 + "1,2,3,4,5\n", "row 202: expected 2 cells, but found 5"),
        ("a,b\n" + "1,2\n" * 200 + "1,2,,4\n", "row 202: expected 2 cells, but found 4"),
        ('a,b\n1,2\n3,"x\n4,y\n', "row 3.*a quoted cell is not closed"),
        ('a,b\n1,2\n"x,3\n4,y\n', "a quoted cell is not closed"),
        ("a,b,a\n1,2,3\n", 'row 1: 2 columns are named "a"'),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header"),
        (b"\x89PNG\0\0", "is not text"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        ('{"a": 1}\n\n{"a": 2,}\n', "line 3: this is not JSON"),
        ('{"a": 1}\n[2]\n', "row 2: each row must be a JSON object"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read"),
        (b"PAR1 and no more", "cannot read"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_name_their_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_headers(read):
    with pytest.raises(DataError, match="names none of Pet; if the file has no header"):
        read("dog,big\ncat,small\n", expected=["Pet"])
    assert cells(read("dog,big\n", columns=["Pet", "Size"])) == {"Pet": ["dog"], "Size": ["big"]}
    assert read(CLEAN, columns=["pet", "weight"]).length == 3
    assert read(CLEAN.upper(), expected=["Pet"]).names == ("Pet", "WEIGHT")
    assert read("Bit.x,Bit.y\n", expected=["Bit"]).whole().length == 0
    assert read("Pets, 2024\n\n" + CLEAN, expected=["Pet"]).length == 3
    assert read(",Pet\n0,dog\n").names == ("column 1", "Pet")
    with pytest.raises(DataError, match="row 1: expected 3 cells, but found 2"):
        read("dog,big\n", columns=["a", "b", "c"])


def test_one_column(read):
    assert cells(read('Word\nnew york\n"\n\n#\n"a, b"\n"\n')) == {"Word": ["new york", '"', "#", "a, b", '"']}
    assert read("Weight\n1,5\n2,5\n", expected=["Weight"]).whole().columns["Weight"].as_numbers().tolist() == [1.5, 2.5]


def test_quotes(read):
    assert cells(read('a,b\n"x, ""y""\nz",\'s\n'))["a"] == ['x, "y"\nz']
    assert cells(read('"\tP\nhi\tX\n"\tP\n', columns=["a", "b"]))["a"] == ['"', "hi", '"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\na,b\nx,1\n\ny,many\n", r'pets.csv, row 6, column b: "many" is not a number'),
        ('a,b\nx,"1,234"\n', "row 2.*thousands"),
        ("a;b\nx;1.234\n", "row 2.*thousands"),
        ('a,b\n"1,2",1.234\n', "row 2.*thousands"),
        ("a\tb\nx\t950\ny\t12.050\n", "row 3.*thousands"),
        ("a\tb\nx\t1,5\ny\t2.5\nz\t1.234\n", "row 4.*thousands"),
        ("a,b\nx,15%\n", 'row 2, column b: "15%" is a percentage'),
        ("a,b\nx,$5\ny,€5\n", "row 2.*several currencies"),
        ("a,b\nx,<5\n", '"<5" is not'),
        ('a,b\nx,"1,23,4"\n', '"1,23,4" is not'),
        ("a,b\nx,1\ny,1_0\n", 'row 3, column b: "1_0" is not'),
        ("a,b\nx,1\ny,inf\n", 'row 3, column b: "inf" is not'),
    ],
)
def test_bad_numbers_name_the_row_that_a_spreadsheet_shows(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content).whole().columns["b"].as_numbers()


@pytest.mark.parametrize("content", ["a;b\n0.125;6.717\n", "a;b\n2,5;6.717\n1;1.5\n", "a,b\nx,6.717\n"])
def test_a_point_is_decimal_where_the_file_shows_it(read, content):
    assert read(content).whole().columns["b"].as_numbers()[0] == 6.717


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ("b\ta\n1.607\t7,18\n543\t5,91\n", [1607, 543]),
        ("a;b\n50,3;6.717\n24,1;1.234.567\n", [6717, 1234567]),
        ("a;b\nx;950\ny;12.050\n", [950, 12050]),
        ("a;b\nx;1.234,5 €\ny;1\u202f234,5\nz;1'234\n", [1234.5, 1234.5, 1234]),
        ('a,b\nx,"1,230.25"\ny,"1,230"\nz,"12,34,567"\n', [1230.25, 1230, 1234567]),
        ('a,b\nx,"$1,234"\ny,($5)\nz,-$6\n', [1234, -5, -6]),
        ('a,b\nx,"45,000"\ny,"52,500"\n', [45000, 52500]),
        ('a,b\n0.5,"1,234"\n', [1234]),
    ],
)
def test_marks_are_read_as_the_file_shows_them(read, content, numbers):
    assert read(content).whole().columns["b"].as_numbers().tolist() == numbers


def test_a_chunk_takes_its_marks_from_the_whole_file(read):
    table = read("a\tb\nx\t1.607\n" + "x\t1\n" * 70_000 + "x\t2,5\n")
    assert table.rows(0, 1).columns["b"].as_numbers().tolist() == [1607]


def test_a_row_of_empty_cells_is_a_row_and_a_blank_line_leaves_a_gap(read):
    for content in ("a,b\nx,y\n\n,\n", "a\tb\nx\ty\n \n\t\n", 'a\nx\n\n""\n', "a,b,c\nx,y,z\n\n,\n"):
        chunk = read(content).whole()
        assert (chunk.columns["a"].cells(), chunk.origin.rows.tolist()) == (["x", None], [2, 4])


def test_a_quoted_cell_may_span_lines_or_tabs(read):
    assert cells(read('Note\n"two\nlines"\nplain\nother\n')) == {"Note": ["two\nlines", "plain", "other"]}
    assert cells(read('a\tb\n"x\ny"\t"p\tq"\n"so\t5"x\n')) == {"a": ["x\ny", '"so'], "b": ["p\tq", '5"x']}


@pytest.mark.parametrize(("encoding", "line_end"), [("cp1252", "\r\n"), ("utf-8", "\r"), ("utf-16", "\n")])
def test_a_long_file_is_read_whole(read, encoding, line_end):
    words = [f"{'w' * 500}\n{n}" for n in range(5000)] + ["café"]
    text = "a,b\n" + "".join(f'"{word}",1\n' for word in words)
    assert cells(read(text.replace("\n", line_end).encode(encoding)))["a"] == words


def test_chunks_can_be_read_again_and_side_by_side(read):
    table = read("n,m\n" + "".join(f"{n},x\n" for n in range(2500)))
    pairs = list(zip(table.chunks(1000), table.chunks(1000), strict=True))
    assert [chunk.length for chunk, _ in pairs] == [1000, 1000, 500]
    assert np.concatenate([chunk.columns["n"].as_numbers() for _, chunk in pairs]).tolist() == list(range(2500))
    assert pairs[2][0].where(1).endswith("pets.csv, row 2003")


def test_a_path_is_only_a_path(read, tmp_path):
    read("a,b\n1,2\n", "d1.csv")
    assert cells(read("a,b\n3,4\n", "d[1].csv"))["a"] == ["3"]
    for name in ("d*.csv", "absent.csv", "."):
        with pytest.raises(DataError, match="cannot read"):
            read_table(tmp_path / name)


def test_an_endless_row_is_refused(read):
    with pytest.raises(LimitError, match="a row may have"):
        read(gzip.compress(b"a" * 2**23))


def test_a_sheet_keeps_its_errors_and_its_row_numbers(tmp_path):
    row = b'<row r="43"><c r="C43" t="e"><v>#DIV/0!</v></c></row></sheetData>'
    with ZipFile(Path(__file__).parent / "files" / "learn.xlsx") as book, ZipFile(tmp_path / "t.xlsx", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b"</sheetData>", row))
    with pytest.raises(DataError, match='row 43, column Height: "#DIV/0!" is not a number'):
        read_table(tmp_path / "t.xlsx").whole().columns["Height"].as_numbers()


def test_parquet(tmp_path):
    rows = "VALUES ('a', 1, true, [1, 2], DATE '2020-01-02'), (NULL, NULL, NULL, NULL, NULL)"
    duckdb.connect().sql(f"FROM ({rows}) t(s, number, b, l, d)").write_parquet(str(tmp_path / "t.parquet"))
    columns = read_table(tmp_path / "t.parquet").whole().columns
    assert [columns[name].cells() for name in ("s", "number", "b")] == [["a", None], [1, None], [True, None]]
    assert columns["d"].cells()[0].startswith("2020-01-02") and columns["d"].cells()[1] is None
    np.testing.assert_array_equal(columns["l"].as_numbers(), [[1, 2], [np.nan, np.nan]])


@needs_data
@pytest.mark.parametrize(
    ("name", "separator"),
    [
        ("uci/agaricus-lepiota.data", ","),
        ("uci/iris.data", ","),
        ("uci/monks-1.train", None),
        ("ud-english-ewt/test.tsv.gz", "\t"),
        ("ud-english-ewt/train.tsv.gz", "\t"),
        ("ud-english-ewt/dev.tsv.gz", "\t"),
    ],
)
def test_public_data_is_read_cell_for_cell(name, separator):
    with (gzip.open if name.endswith(".gz") else open)(DATA / name, "rt", encoding="utf-8") as lines:
        rows = [line.strip().split(separator) for line in lines if line.strip()]
    table = read_table(DATA / name, columns=[f"c{i}" for i in range(len(rows[0]))])
    assert list(cells(table).values()) == [list(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    "footer", ["Total,-0.5\n", ",\nTOTAL:,-0.50\n,\n", "\nGrand total,-0.5\nMean,-0.25\n", "Summe,-0.5"]
)
def test_totals_below_the_data_are_passed_over(read, footer):
    clean = "Pet,Weight\ndog,1.5\ncat,-2\ndog,\n"
    assert cells(read(clean + footer)) == cells(read(clean))


def test_totals_that_do_not_add_up_are_an_error(read):
    with pytest.raises(DataError, match=r"row 4: .Total. looks like a row of totals"):
        read("Pet,Weight\ndog,1.5\ncat,2\nTotal,9\n")


@pytest.mark.parametrize(
    "content", ["Word,Tag\nin,ADP\nthe,DET\ntotal,NOUN\n", "Kind,Size\n" + "total,1\npart,0\n" * 2 + "total,2\n"]
)
def test_a_label_that_reads_like_a_total_is_data(read, content):
    assert read(content).length == content.count("\n") - 1
