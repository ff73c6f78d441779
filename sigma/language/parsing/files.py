"""Reads a model's text and all that it imports."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from itertools import count
from pathlib import Path

from sigma.errors import DataError
from sigma.files import decode_text
from sigma.language.diagnostics import Diagnostic, Fault, ModelError, Place, Report, Sources, suggest
from sigma.language.limits import MAX_FILE_SIZE, MAX_IMPORT_DEPTH, MAX_PARTS
from sigma.language.parsing import syntax
from sigma.language.parsing.bindings import with_copies
from sigma.language.parsing.parts import Part, flattened
from sigma.language.parsing.rewriting import Importer

_TOO_LARGE = f"a model and its imports may not be larger than {MAX_FILE_SIZE // 2**20} MiB"


class Reader:
    """Gathers declarations in the order written, those of an import following its IMPORT.

    `unsaved` has, by real path, the text that an editor holds for a file.
    """

    def __init__(self, importer: Reader | None = None, unsaved: Mapping[str, str] = {}) -> None:
        self.unsaved: Mapping[str, str] = importer.unsaved if importer else unsaved
        self.report: Report = importer.report if importer else Report(Sources())
        self.found: list[syntax.Declaration | Part] = []
        # By real path, what each file declares, and the files that it imports plainly.
        self.written: dict[str, list[syntax.Declaration | Part]] = {}
        self.imports: dict[str, set[str]] = {}
        self.chain: dict[str, str] = dict(importer.chain) if importer else {}
        self.copies: Iterator[int] = importer.copies if importer else count(1)
        self.imports_failed = False

    @cached_property
    def declarations(self) -> list[syntax.Declaration]:
        """Parts are copied once all is read, since they must keep clear of the importer's names."""
        if self.imports_failed or (self.report.errors and any(isinstance(node, Part) for node in self.found)):
            self.report.raise_errors()  # whatever is missing would be reported as unknown
        failures, declarations = self.report.failures, self._without_capture(with_copies(self.found, self.report))
        if self.report.failures > failures:
            self.report.raise_errors()
        return declarations

    def _without_capture(self, model: list[syntax.Declaration]) -> list[syntax.Declaration]:
        if self.report.errors or not any(isinstance(node, syntax.Import) for node in self.found):
            return model
        importer, new = Importer(model, self.report), dict[int, syntax.Declaration]()
        for identity, written in self.written.items():
            visible = flattened(
                node for file in {identity, *self.imports[identity]} for node in self.written.get(file, ())
            )
            if len(visible) < len(model):
                nodes = [node for node in written if not isinstance(node, Part)]
                new.update(zip(map(id, nodes), importer.without_capture(nodes, visible), strict=True))
        return [new.get(id(node), node) for node in model]

    def _add(self, node: syntax.Declaration | Part) -> None:
        self.found.append(node)
        self.written.get(next(reversed(self.chain), ""), []).append(node)

    def read_path(self, path: Path) -> None:
        try:
            self._read_file(path, 0)
        except Fault as fault:
            raise _unreadable(str(path), fault.message, fault.fix) from None

    def read_text(self, text: str, name: str, folder: Path | None) -> None:
        """Imports are relative to `folder`. Without one they are refused."""
        from sigma.language.parsing.parser import parse_file

        if len(text) > MAX_FILE_SIZE:
            raise _unreadable(name, _TOO_LARGE)
        imported = bool(self.report.sources.files)
        try:
            declarations = parse_file(self.report.sources.add(name, text), self.report)
        except MemoryError:
            raise _unreadable(name, "this file is too large for the memory") from None
        for declaration in declarations:
            if not (imported and isinstance(declaration, syntax.Test)):
                self._add(declaration)
            if isinstance(declaration, syntax.Import):
                self._import(declaration, folder)

    def _import(self, node: syntax.Import, folder: Path | None) -> None:
        name = node.path
        try:
            if folder is None:
                raise Fault(name.at, f"this model must stand alone, so it cannot import {name.text}")
            if not (node.name or node.bindings):
                self._read_file(located(name.text, folder), name.at)
            elif next(self.copies) > MAX_PARTS:
                raise Fault(name.at, f"this model has more than {MAX_PARTS:,} parts, which is the limit")
            elif not self.imports_failed:
                (reader := Reader(self))._read_file(located(name.text, folder), name.at)
                self._add(Part(node, reader.declarations))
        except Fault as fault:
            self.imports_failed = True
            self.report.error(fault.at, fault.message, fault.fix)

    def _read_file(self, path: Path, at: int) -> None:
        try:
            identity = os.path.realpath(path)
            if identity in self.chain:
                names = list(self.chain.values())[list(self.chain).index(identity) :]
                cycle = " -> ".join([*names, path.name])
                raise Fault(at, f"these files import one another: {cycle}", "move what they share to another file")
            for importer in self.chain.keys() & self.imports.keys():
                self.imports[importer] |= {identity, *self.imports.get(identity, ())}
            if identity in self.written:
                return
            text = self.unsaved[identity] if identity in self.unsaved else self._text(path, at)
        except FileNotFoundError:
            raise Fault(at, f"there is no file {path}", _nearest_file(path)) from None
        except DataError as error:
            raise Fault(at, str(error), "save it as UTF-8") from None
        except (OSError, ValueError) as error:
            raise Fault(at, f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        self.written[identity], self.imports[identity] = [], set()
        self.chain[identity] = path.name
        self.read_text(text, str(path), path.parent)
        del self.chain[identity]

    def _text(self, path: Path, at: int) -> str:
        if len(self.chain) > MAX_IMPORT_DEPTH:
            raise Fault(at, f"imports are nested more than {MAX_IMPORT_DEPTH} deep, which is the limit")
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Fault(at, f"{path} is {'a directory' if path.is_dir() else 'a device or a pipe'}, not a model file")
        if self.report.sources.size + status.st_size > MAX_FILE_SIZE:
            raise Fault(at, f"{path} has {status.st_size:,} bytes, and {_TOO_LARGE}")
        return decode_text(path.read_bytes(), str(path)).replace("\r\n", "\n").replace("\r", "\n")


def bundled_folder() -> Path:
    return Path(import_module("sigma.models").__path__[0])


def located(name: str, folder: Path) -> Path:
    """A bare name is that of a file beside the importer, which may be an edited copy, or else of a bundled model."""
    paths = [folder / name, *(place / f"{name}.sigma" for place in (folder, bundled_folder()) if name.isidentifier())]
    return next(filter(os.path.isfile, paths), paths[0])


def _unreadable(file: str, message: str, fix: str = "") -> ModelError:
    return ModelError([Diagnostic(Place(file, 1, 1), "error", message, fix)])


def _nearest_file(path: Path) -> str:
    try:
        names = [*os.listdir(path.parent), *(() if path.suffix else os.listdir(bundled_folder()))]
        stems = [name.removesuffix(".sigma") for name in names if name.endswith(".sigma")]
    except OSError:
        return ""
    return suggest(path.stem, stems).replace("?", f"{path.suffix and '.sigma'}?")
