"""Files whose layout could be taken in more than one way."""

import pytest

from sigma.errors import DataError
from sigma.tables import read_table


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    return {name: column.cells() for name, column in read_table(tmp_path / "t.csv", **options).whole().columns.items()}


def test_spaces_within_the_cells_of_one_column_do_not_separate(tmp_path):
    assert read(tmp_path, "City\nnew york\nsan jose\nel paso\n") == {"City": ["new york", "san jose", "el paso"]}


def test_semicolons_separate_though_every_row_has_a_comma(tmp_path):
    assert read(tmp_path, "Pet;Weight, kg\ndog;1,5\ncat;2,5\n") == {"Pet": ["dog", "cat"], "Weight, kg": ["1,5", "2,5"]}


def test_a_first_row_of_codes_is_not_taken_for_names(tmp_path):
    with pytest.raises(DataError, match="looks like data"):
        read(tmp_path, "p,s,s,p,s\ne,s,s,p,p\n")


def test_a_narrow_header_does_not_make_a_row_of_data_the_header(tmp_path):
    with pytest.raises(DataError):
        read(tmp_path, "Pet,Legs\n" + "dog,4,a,b,c\n" * 5, expected=["Pet"])
