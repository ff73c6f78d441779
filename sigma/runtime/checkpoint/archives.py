"""A zip of uncompressed members and .npy arrays, whose reader takes nothing on trust."""

from __future__ import annotations

import math
import os
import zipfile
from typing import IO, Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.text import quoted

T = TypeVar("T")

INTEGERS, FLOATS = np.dtype("<i8"), np.dtype("<f8")


def write_array(archive: zipfile.ZipFile, array: NDArray[Any]) -> str:
    """Gives the name of the new member. NumPy's own writer would copy the cells."""
    name = f"arrays/{len(archive.filelist)}.npy"
    array = array.astype(FLOATS if array.dtype.kind == "f" else INTEGERS, "C", copy=False)
    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
        member.write(array.ravel().view(np.uint8).data)
    return name


def require(holds: object, what: str) -> None:
    if not holds:
        raise DataError(f"what it holds for {what} is not valid")


def typed(value: Any, kind: type[T], what: str) -> T:
    require(type(value) is kind, what)
    return value


class Archive:
    """Members are not compressed, and all that is read from them must add up to no more than the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.unread, self.zip = stream.seek(0, os.SEEK_END), zipfile.ZipFile(stream)

    def _info(self, name: str) -> zipfile.ZipInfo:
        info = self.zip.getinfo(name)
        self.unread -= max(info.file_size, info.compress_size)
        if info.compress_type != zipfile.ZIP_STORED or self.unread < 0:
            raise DataError(f"{quoted(name)} is compressed, or larger than the file")
        return info

    def member(self, name: str) -> bytes:
        return self.zip.read(self._info(name))

    def array(self, name: Any, dtype: np.dtype[Any], what: str, dimensions: int | None = None) -> NDArray[Any]:
        """The header is checked first, since NumPy makes an array of whatever size it claims."""
        info = self._info(typed(name, str, what))
        with self.zip.open(info) as stream:
            require(npy.read_magic(stream) == (1, 0), what)
            shape, by_column, found = npy.read_array_header_1_0(stream)
            require(found == dtype and not by_column and dimensions in (None, len(shape)), what)
            require(math.prod(shape) * dtype.itemsize == info.file_size - stream.tell(), what)
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False).astype(dtype.type, copy=False)
