import pytest

import sigma
from sigma.errors import DataError
from sigma.files import decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
SHORT = ["", "a", "é", "sí\r\n", "Zürich", "€5", "½\n¼", "“hi” – ok…", "ÀÉÎÕÜ,ÀÀÀÀ", "# coding: cp437\né", "\x1b[31m"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_western_text_is_never_taken_for_another_alphabet(encoding):
    texts = [*SHORT, "a,b\n" * 50_000 + "é,1\n"]
    assert [decode_text(text.encode(encoding), "file") for text in texts] == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_alphabet_follows_a_byte_order_mark(encoding):
    assert decode_text("\ufeff猫,кот,😀".encode(encoding), "file") == "猫,кот,😀"


@pytest.mark.parametrize("data", [b"\x81\x8d\xff", b"PK\x03\x04\0\0", "a,b".encode("utf-16-le")])
def test_other_bytes_are_refused(data):
    with pytest.raises(DataError, match="file is not text"):
        decode_text(data, "file")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_model_reads_the_same_in_each_encoding(tmp_path, encoding, line_end):
    text = "# Städte\nTYPE city = {Zürich, Genève}\nPREDICATE City(value:city%)\n"
    (tmp_path / "m.sigma").write_text(text, encoding, newline=line_end)
    assert sigma.load(tmp_path / "m.sigma").predicates["City"].arguments[0].domain.symbols == ("Zürich", "Genève")
