"""The formats that Sigma writes, so that an output neither bears another format's name nor replaces another's file."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct

from sigma.errors import DataError

_HEAD_BYTES = 2**16


class Format(Struct, frozen=True):
    """`start` matches the beginning of a file that Sigma wrote in this format."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes
    plain_text: bool = False

    def check_name(self, path: str | os.PathLike[str]) -> None:
        suffix = Path(path).suffix.lower()
        if suffix in _KNOWN_SUFFIXES and suffix not in self.suffixes and not (suffix == ".txt" and self.plain_text):
            fix = f"end its name in {self.suffixes[0]}"
            raise DataError(f"cannot write {path}: it would hold {self.name}, and {suffix} names another format; {fix}")

    def check_replaceable(self, path: str | os.PathLike[str]) -> None:
        """A name with the format's own suffix is enough, unless that file or the new one is a checkpoint."""
        head = _head(os.path.expanduser(path))
        if not head or re.match(self.start, head):
            return
        named = Path(os.path.realpath(path)).suffix.lower() in set(self.suffixes) - {".txt"}
        if not named or self is CHECKPOINT or re.match(CHECKPOINT.start, head):
            raise DataError(
                f"cannot write {path}: the file there is not {self.name} that Sigma wrote, and was left alone; "
                "move it, or choose another name"
            )


def _head(path: str) -> bytes:
    """Nothing for a pipe or a device, which is written to and not replaced."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as stream:
            return stream.read(_HEAD_BYTES)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}") from None


# A zip has the name of its first member at byte 30, which tells even a checkpoint that was cut short.
CHECKPOINT = Format("a checkpoint", (".agent", ".zip"), rb"(?s)PK\x03\x04.{26}(model\.sigma|agent\.json|arrays/)")
MODEL = Format("a model", (".sigma",), rb"(?ms)[^\0]*^\s*(TYPE|PREDICATE|CONDITIONAL|PARAMETER) ", True)
NETWORK = Format(
    "a network", (".bif", ".xmlbif", ".xbif", ".bifxml", ".xml", ".uai", ".net", ".hugin", ".xdsl", ".gz"), rb"(?!)"
)
CSV = Format("a CSV table", (".csv",), rb"(cycle|row|episode)(_\d*)?,.*\r\n|(?i:.*\bsweep\b)", True)
SAMPLE = Format("a CSV table", (".csv",), rb"(?!)", True)
PAGE = Format("a web page", (".html", ".htm"), rb"<!DOCTYPE html>")
PICTURE = Format("a picture", (".png", ".svg", ".pdf", ".jpg", ".jpeg"), rb"\x89PNG|%PDF|\xff\xd8")
GRAPH_TEXT = Format("a graph as text", (".txt",), rb"Working memory\n")
DOT = Format("a graph in DOT", (".dot", ".gv"), rb"digraph sigma ", True)
SVG = Format("a graph in SVG", (".svg",), rb"<svg ", True)
JSON = Format("a graph in JSON", (".json",), rb'\{"nodes": ', True)

_KNOWN_SUFFIXES = {
    *(suffix for known in (CHECKPOINT, MODEL, CSV, PAGE, PICTURE, GRAPH_TEXT, DOT, JSON) for suffix in known.suffixes),
    *(".bif", ".xbif", ".xmlbif", ".bifxml", ".xml", ".uai", ".evid", ".net", ".dsc", ".dne", ".xdsl", ".graphml"),
    *(".tsv", ".tab", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".feather", ".arrow", ".jsonl", ".ndjson"),
    *(".db", ".sqlite", ".duckdb", ".h5", ".hdf5", ".mat", ".npy", ".npz", ".pkl", ".pickle", ".rds", ".onnx"),
    *(".py", ".ipynb", ".lisp", ".md", ".tex", ".docx", ".yaml", ".yml", ".toml", ".gif", ".eps", ".mp4"),
    *(".gz", ".bz2", ".xz", ".zst", ".tar"),
}
