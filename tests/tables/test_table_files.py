import gzip
from pathlib import Path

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
        "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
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
        ("a,b\n" + "1,2\n" * 200 + "1,2,3,4,5\n", "row 202: .*more cells"),
        ("a,b\n" + "1,2\n" * 200 + "1,2,,4\n", "row 202: .*more cells"),
        ('a,b\n1,2\n3,"x\n4,y\n', "row 3.*a quoted cell is not closed"),
        ('a,b\n1,2\n"x,3\n4,y\n', "a quoted cell is not closed"),
        ("a,b,a\n1,2,3\n", 'row 1: 2 columns are named "a"'),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header"),
        (b"a,b\n1,2\ncaf\xe9,3\n", "row 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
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
        ("a;b\nx;2,5\ny;1.234\n", "row 3.*thousands"),
        ("a;b\n50,3;6.717\n24,1;12.050\n", "row 2.*thousands"),
        ("a;b\n1.5.2020;950\ny;12.050\n", "row 3.*thousands"),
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
        ("ud-english-ewt/dev.tsv.gz", "\t"),
    ],
)
def test_public_data_is_read_cell_for_cell(name, separator):
    with (gzip.open if name.endswith(".gz") else open)(DATA / name, "rt", encoding="utf-8") as lines:
        rows = [line.strip().split(separator) for line in lines if line.strip()]
    table = read_table(DATA / name, columns=[f"c{i}" for i in range(len(rows[0]))])
    assert list(cells(table).values()) == [list(column) for column in zip(*rows, strict=True)]
