"""Edits to the few CUB and Thrust headers in which a little host code keeps NVRTC from the device code."""

from __future__ import annotations

import glob
import os
import re
from typing import NamedTuple

from cudashim.compilers import source_text as text
from cudashim.system import artifacts
from cudashim.system.machine import Machine

_ANY_RELEASE = (99,)
_NVRTC_SUPPORT = (2, 3)
_BOTH_SPACES = "__host__ __device__ "
_INCLUDE = r'^[ \t]*#[ \t]*include[ \t]*[<"](%s)[>"]'
_STREAMS = _INCLUDE % r"iosfwd|iostream|ostream|sstream|thrust/detail/complex/stream\.h"
_PRINTING_FRIEND = r"^[ \t]*friend std::ostream ?& ?operator<<[^{}]*\{[^{}]*\}"


class Edit(NamedTuple):
    prefix: str
    """Of the names of the headers that it applies to."""
    before_release: tuple[int, ...]
    pattern: str
    replacement: str = ""


_EDITS = [
    Edit("cub/", _NVRTC_SUPPORT, _INCLUDE % r"iostream|cuda_runtime_api\.h|[\w./]*util_device\.cuh|thrust/.*"),
    # Its iterators can do without Thrust, even when the kernel includes that.
    Edit("cub/", _NVRTC_SUPPORT, r"THRUST_VERSION >= 100700", "0"),
    # NVRTC refuses a function with no execution space, even one that is never defined.
    Edit("cub/", _NVRTC_SUPPORT, r"(?=static int Test\(\.\.\.\))", _BOTH_SPACES),
    Edit("thrust/detail/type_traits.h", _NVRTC_SUPPORT, r"(?=static [^=;]* (declval|test)\(.*\);)", _BOTH_SPACES),
    # This trait serves only the host's algorithms, and brings them along.
    Edit("thrust/detail/complex/", _NVRTC_SUPPORT, _INCLUDE % r"thrust/type_traits/is_trivially_relocatable\.h"),
    Edit("thrust/detail/complex/", _NVRTC_SUPPORT, r"^template ?<[^>]*>\s*struct proclaim_trivially_relocatable[^;]*;"),
    Edit("cub/iterator/", _ANY_RELEASE, f"{_STREAMS}|{_PRINTING_FRIEND}"),
    Edit("thrust/detail/complex/", _ANY_RELEASE, _STREAMS),
    Edit("thrust/complex.h", _ANY_RELEASE, _STREAMS + r"|^template ?<[^>]*>[\w\s]*std::basic_[io]stream<[^;]*;"),
    Edit("thrust/complex.h", _ANY_RELEASE, r"(_CCCL_HOST|__host__)(?=\s+operator std::complex)", _BOTH_SPACES),
]


def edited(content: str, name: str, release: tuple[int, ...]) -> str:
    """The text of the header `name` of a CCCL release, with every line where it was."""
    for edit in _edits_for(release):
        if name.startswith(edit.prefix):
            for match in reversed(list(re.finditer(edit.pattern, content, re.MULTILINE))):
                lines = "\n" * match[0].count("\n")
                content = content[: match.start()] + edit.replacement + lines + content[match.end() :]
    return content


def edited_copies(machine: Machine, cccl: str, release: tuple[int, ...]) -> str:
    """An include directory that has the edits, for a program that passes -I to NVRTC."""
    copies = {}
    for prefix in sorted({edit.prefix for edit in _edits_for(release)}):
        pattern = glob.escape(f"{cccl}/{prefix}") + ("**" if prefix.endswith("/") else "")
        for path in sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True))):
            name = os.path.relpath(path, cccl)
            copies[name] = edited(text.read(path), name, release)

    def fill(folder: str) -> None:
        for name, content in copies.items():
            os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
            artifacts.ensure_file(f"{folder}/{name}", text.encode(content))

    return artifacts.place(machine, f"nvrtc/{artifacts.digest(copies)}", fill)


def _edits_for(release: tuple[int, ...]) -> list[Edit]:
    return [edit for edit in _EDITS if release < edit.before_release]
