"""Reading Ninja's binary log of dependencies, without Ninja."""

from __future__ import annotations

import os
import struct
from array import array
from typing import TYPE_CHECKING

from cudashim.diagnosis.audit.records import make_record
from cudashim.system.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import BinaryIO

    from cudashim.diagnosis.audit.records import Catalogue, Record

_SIGNATURE = b"# ninjadeps\n"
# format version -> the words before an entry's inputs: its output and a time
_LEADING_WORDS = {3: 2, 4: 3}
_IS_ENTRY = 1 << 31
# Ninja itself stops at 512 KiB.
MAX_RECORD_BYTES = 16 << 20
_WORD = struct.Struct("=I")


def read_ninja_deps(path: str, base: str, catalogue: Catalogue, advance: Callable[[int], None]) -> Iterator[Record]:
    """`base` is where Ninja ran. `advance` is told of the bytes that have been dealt with."""
    with open(path, "rb") as file:
        leading = _read_signature(path, file)
        names, latest = _index(path, file, leading)
        names = [os.path.join(base, name) for name in names]
        numbers = list(map(catalogue.number, names))
        for output, (offset, size) in latest.items():
            file.seek(offset + _WORD.size)
            words = array("I", file.read(size))
            inputs = words[leading:]
            try:
                record = make_record(
                    names[output], names[inputs[0]] if inputs else "", base, map(numbers.__getitem__, inputs)
                )
            except IndexError:
                raise _damaged(path, offset, "an entry names a path that the file does not have") from None
            advance(size)
            if record:
                yield record._replace(time=_time(words[1:leading]))


def _time(words: array[int]) -> int:
    """Format 3 has whole seconds, and so stands for the end of that second."""
    return words[0] | words[1] << 32 if len(words) == 2 else (words[0] + 1) * 10**9


def _read_signature(path: str, file: BinaryIO) -> int:
    start = file.read(len(_SIGNATURE) + _WORD.size)
    if not start.startswith(_SIGNATURE) or len(start) < len(_SIGNATURE) + _WORD.size:
        raise _damaged(path, 0, "this is not a Ninja dependency log")
    (version,) = _WORD.unpack_from(start, len(_SIGNATURE))
    if version not in _LEADING_WORDS:
        raise _damaged(path, len(_SIGNATURE), f"format version {version} is not supported (3 and 4 are)")
    return _LEADING_WORDS[version]


def _index(path: str, file: BinaryIO, leading: int) -> tuple[list[str], dict[int, tuple[int, int]]]:
    """The paths by number, and where each output's last entry is: a rebuild appends a new one."""
    names: list[str] = []
    latest = {}
    offset, end = file.tell(), os.fstat(file.fileno()).st_size
    while offset < end:
        (word,) = _WORD.unpack(file.read(_WORD.size).ljust(_WORD.size, b"\0"))
        size = word & ~_IS_ENTRY
        if size > MAX_RECORD_BYTES:
            raise _damaged(path, offset, f"a record is larger than {MAX_RECORD_BYTES >> 20} MiB")
        if offset + _WORD.size + size > end:
            raise _damaged(path, offset, "the file ends inside a record; if a build is running, let it finish")
        if size % _WORD.size or size < _WORD.size * (leading if word & _IS_ENTRY else 2):
            raise _damaged(path, offset, f"a record cannot be {size} bytes long")
        if word & _IS_ENTRY:
            latest[_WORD.unpack(file.read(_WORD.size))[0]] = offset, size
            file.seek(size - _WORD.size, os.SEEK_CUR)
        else:
            data = file.read(size)
            if _WORD.unpack(data[-_WORD.size :])[0] != len(names) ^ 0xFFFFFFFF:
                raise _damaged(path, offset, "a path has the wrong checksum")
            names.append(os.fsdecode(data[: -_WORD.size].partition(b"\0")[0]))
        offset += _WORD.size + size
    return names, latest


def _damaged(path: str, offset: int, problem: str) -> UsageError:
    return UsageError(f"{path}: byte {offset}: {problem}")
