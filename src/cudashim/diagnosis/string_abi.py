"""Symbols that a library has only for the other std::string, which _GLIBCXX_USE_CXX11_ABI chooses."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.compilers.links import link_of
from cudashim.compilers.probe import ask
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import appended

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.system.machine import Machine

MACRO = "_GLIBCXX_USE_CXX11_ABI"
# In a mangled name: the tag of a function that returns the new string, and the old string itself.
_TAG, _NEW, _OLD = "B5cxx11", "cxx11", "Ss"
_FUNCTION = re.compile(r"_Z(N[KRO]*)?(?=\d)")
_LENGTH = re.compile(r"\d+")
_RUNTIMES = re.compile(r"lib(stdc\+\+|gcc\w*|c|m|dl|rt|pthread|gomp|cu(blas|dart|fft|rand|solver|sparse|dnn)\w*)\.")
# Listing a larger one's symbols takes too long. PyTorch's libc10 is small, and every extension calls it.
_MAX_BYTES = 64 << 20
_MAX_LIBRARIES = 30


def symbols(machine: Machine, path: str, which: str) -> set[str]:
    """Return the C++ symbols that a file has as "defined" or "undefined"."""
    table = ["-D"] if ".so" in os.path.basename(path) else []
    return set(re.findall(r"^_Z\w+", ask(machine, ["nm", "-pP", *table, f"--{which}-only", path])[1], re.M))


def check(compile: Compile, undefined: set[str]) -> Iterator[Finding]:
    """Look among the libraries of a link for the twin of one of its undefined symbols."""
    wanted = {symbol: name for symbol in sorted(undefined) if (name := _name(symbol))}
    for library in _libraries(compile) if wanted else ():
        defined = symbols(compile.machine, library, "defined")
        overloads: dict[str, list[str]] = {}
        for symbol in defined:
            overloads.setdefault(_name(symbol), []).append(symbol)
        for symbol, name in wanted.items():
            if symbol not in defined and any(_are_twins(symbol, other) for other in overloads.get(name, ())):
                yield _finding(library, name, theirs=int(_NEW not in symbol))
                return


def _libraries(compile: Compile) -> list[str]:
    machine, draft = compile
    link = link_of(machine, draft.compiler, draft.command)
    found = [link.resolve(machine, *library) for library in link.libraries] if link else []
    found += [one.value for one in draft.command.inputs if re.search(r"\.(a|so[.\d]*)$", one.value)]
    paths = [machine.tidy(path) for path in found if path and machine.is_file(path)]
    paths = [path for path in paths if not _RUNTIMES.match(os.path.basename(path))]
    return [path for path in sorted(set(paths), key=os.path.getsize) if os.path.getsize(path) < _MAX_BYTES][
        :_MAX_LIBRARIES
    ]


def _name(symbol: str) -> str:
    """Return "c10::Device" for the symbol of its constructor; empty for one of the standard library's."""
    start = _FUNCTION.match(symbol)
    names: list[str] = []
    place = start.end() if start else len(symbol)
    while start and (length := _LENGTH.match(symbol, place)) and (start[1] or not names):
        place = length.end() + int(length[0])
        names.append(symbol[length.end() : place])
    return "::".join(names)


def _are_twins(one: str, other: str) -> bool:
    new, old = (one, other) if _NEW in one else (other, one)
    return _NEW in new and _NEW not in old and (_OLD in old or new.replace(_TAG, "") == old)


def _finding(library: str, name: str, theirs: int) -> Finding:
    summary = (
        f"{library} was built with {MACRO}={theirs} and this build with {1 - theirs},"
        f" so their std::string differs and {name} is undefined."
    )
    advice = "Remove any other value of that macro from the build, delete its objects, and use the library's:"
    flag = f"-D{MACRO}={theirs}"
    return Finding("string-abi", summary, advice, [appended(name, flag) for name in ("CXXFLAGS", "NVCC_APPEND_FLAGS")])
