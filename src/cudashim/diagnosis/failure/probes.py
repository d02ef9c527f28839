"""Telling a build's real compiles from those by which it asks a question, and which may fail harmlessly."""

from __future__ import annotations

import enum
import re

from cudashim.cuda.cmake_tree import is_compiler_probe

_OF_A_FEATURE = re.compile(r"conftest|__cmake_determine|CMakeScratch|CMakeTmp|meson-private|\.sconf_temp")
# What `tempfile` names, as a setup.py uses it. An installer's build directory lies deeper.
_TEMPORARY_SOURCE = re.compile(r"(^|/)tmp[\w.]{6,}(/[^/]+)?\.(c|cc|cpp|cxx|cu)$|^-$|^/dev/null$")


class Probe(enum.Enum):
    # CMake's identification of a compiler and its test of the ABI. If they keep failing, it stops.
    OF_THE_COMPILER = enum.auto()
    OF_A_FEATURE = enum.auto()
    # It has only the look of one.
    PERHAPS = enum.auto()


def probe_kind(cwd: str, argv: list[str]) -> Probe | None:
    files = [word for word in argv[1:] if word == "-" or not word.startswith("-")]
    if any(map(is_compiler_probe, files)):
        return Probe.OF_THE_COMPILER
    if any(map(_OF_A_FEATURE.search, [cwd, *files])):
        return Probe.OF_A_FEATURE
    return Probe.PERHAPS if any(map(_TEMPORARY_SOURCE.search, files)) else None
