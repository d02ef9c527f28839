"""The CUDA headers inside a precompiled header, which gcc and clang both record by path."""

from __future__ import annotations

import mmap
import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.audit.records import SYSTEM_HEADER, make_record

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.audit.records import Catalogue, Record

SUFFIXES = (".gch", ".pch")
_SIGNATURES = (b"gpch", b"CPCH")
# Any use of a component includes one of these.
_TELLING = (
    b"/cuda_runtime_api.h",
    b"/cuda.h",
    b"/cuda_fp16.h",
    b"/cub/version.cuh",
    b"/thrust/version.h",
    b"/cuda/std/detail/__config",
    b"/cuda/std/__cccl/version.h",
)
_LONGEST_PATH = 1024
_MAX_MENTIONS = 16


def read_precompiled(path: str, catalogue: Catalogue) -> Record | None:
    with open(path, "rb") as file:
        if file.read(len(_SIGNATURES[0])) not in _SIGNATURES:
            return None
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            headers = dict.fromkeys(
                found for name in _TELLING for found in _mentions(data, name, os.path.dirname(path))
            )
    return make_record(
        path, path.rpartition(".")[0], os.path.dirname(path), [SYSTEM_HEADER, *map(catalogue.number, headers)]
    )


def _mentions(data: mmap.mmap, name: bytes, base: str) -> Iterator[str]:
    position = -1
    for _ in range(_MAX_MENTIONS):
        position = data.find(name, position + 1)
        if position < 0:
            return
        # Nothing marks where a path starts, so take the longest one that exists.
        text = os.fsdecode(data[max(0, position - _LONGEST_PATH) : position].rpartition(b"\0")[2] + name)
        candidates = (os.path.join(base, text[start:]) for start in range(len(text) - len(name)))
        if found := next(filter(os.path.isfile, candidates), None):
            yield found
