"""Edits to the few CUDA headers that have a little host code, or give NVRTC other integer types than nvcc has."""

from __future__ import annotations

import re
from typing import NamedTuple

_ANY_RELEASE = (99,)
_NVRTC_SUPPORT = (2, 3)
_BOTH_SPACES = "__host__ __device__ "
_INCLUDE = r'^[ \t]*#[ \t]*include[ \t]*[<"](%s)[>"]'
_STREAMS = _INCLUDE % r"iosfwd|iostream|ostream|sstream|thrust/detail/complex/stream\.h"
_PRINTING_FRIEND = r"^[ \t]*friend std::ostream ?& ?operator<<[^{}]*\{[^{}]*\}"
_CSTDINT = ("cuda/std/cstdint", "cuda/std/__cuda/cstdint_prelude.h")
_WITH_INT64 = (*_CSTDINT, "cuda_awbarrier_helpers.h", "cuda_pipeline_helpers.h")
_LONG_LONG_INT64 = r"long\s+long(\s+(int|unsigned))*\s+u?int64_t\s*;|using\s+u?int64_t\s*=[\w\s]*long\s+long"


class Edit(NamedTuple):
    prefix: str | tuple[str, ...]
    """It applies to the headers whose names start with this."""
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
    # The integer types become those of nvcc, so that overloads and structures agree with the host program's.
    Edit(_WITH_INT64, _ANY_RELEASE, r"^(?=[ \t]*(typedef .* |using )u?int64_t\b.*;)", "#include <__cudashim_int64>\n"),
    Edit(_WITH_INT64, _ANY_RELEASE, r"long long(?= u?int64_t;)", "__CUDASHIM_INT64"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(using u?int64_t *= *\w+) long long", r"\1 __CUDASHIM_INT64"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(define INT64_MIN) .*", r"\1 (-INT64_MAX - 1)"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(define INT64_MAX) .*", r"\1 __CUDASHIM_INT64_C(0x7fffffffffffffff)"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(define UINT64_MAX) .*", r"\1 __CUDASHIM_INT64_C(0xffffffffffffffffU)"),
    # Older releases make the "fast" types with a macro, whose work is written out here.
    Edit(_CSTDINT, _ANY_RELEASE, r"typedef u?int##N##_t u?int_fast##N##_t;"),
    Edit(
        _CSTDINT,
        _ANY_RELEASE,
        r"(?=_LIBCUDACXX_ADDITIONAL_INTS\((\d+)\))",
        r"using int_fast\1_t = int\1_t; using uint_fast\1_t = uint\1_t; ",
    ),
    Edit(_CSTDINT, _ANY_RELEASE, r"(using int_fast(16|32)_t *=) int\d+_t", r"\1 long"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(using uint_fast(16|32)_t *=) uint\d+_t", r"\1 unsigned long"),
    Edit(_CSTDINT, _ANY_RELEASE, r"(define (U?)INT_FAST(16|32)_(MIN|MAX)) .*", r"\1 \2LONG_\4"),
]


def edited(content: str, name: str, release: tuple[int, ...]) -> str:
    """Return the text of the header `name` as NVRTC is to read it. What is removed leaves its lines behind."""
    for edit in _edits_of(name, release):
        for match in reversed(list(re.finditer(edit.pattern, content, re.MULTILINE))):
            lines = "\n" * match[0].count("\n")
            content = content[: match.start()] + match.expand(edit.replacement) + lines + content[match.end() :]
    return content


def is_edited(name: str, release: tuple[int, ...]) -> bool:
    return bool(_edits_of(name, release))


def declares_long_long_int64(content: str) -> bool:
    """Tell whether a file has its own `typedef long long int64_t`, as many that were written for NVRTC do."""
    return bool(re.search(_LONG_LONG_INT64, content))


def _edits_of(name: str, release: tuple[int, ...]) -> list[Edit]:
    return [edit for edit in _EDITS if release < edit.before_release and name.startswith(edit.prefix)]
