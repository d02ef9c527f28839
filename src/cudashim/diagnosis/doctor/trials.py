"""The compiles that a typical build would start from this shell."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.compilers.gcc import DRIVER as GCC
from cudashim.compilers.lookup import compiler_in, variable_words
from cudashim.compilers.words import UnparsableError, nvcc_forwarded_value
from cudashim.cuda.environments import active_environments
from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.components import clang_root
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.cuda.finder import Installation
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.diagnosis.checks.compile import Compile

# In no project, and there is no such file.
_SOURCE = f"{os.devnull}/trial"


def nvcc_trial(machine: Machine, installation: Installation, first: Sequence[str] = ()) -> Compile:
    """`first` are further directories for the build to name."""
    own = ["-isystem", f'"{installation.toolkit.include}"'] if installation.toolkit else []
    return planned_trial(machine, [*building_words(machine, installation, first), *own, "-c", f"{_SOURCE}.cu"])


def building_words(machine: Machine, installation: Installation, first: Sequence[str] = ()) -> list[str]:
    """Return nvcc with this shell's options. The toolkit is not named, as -isystem would hide a clash with glibc."""
    host = compiler_in(machine, "CUDAHOSTCXX")
    words = [installation.nvcc, *(["-ccbin", host] if host else []), *variable_words(machine, "CUDAFLAGS")]
    flags = _include_flags(machine, None, first)
    words += ["-Xcompiler", nvcc_forwarded_value(flags)] if flags else []
    return words


def host_trial(machine: Machine, compiler: str, toolkit: Toolkit, first: Sequence[str] = ()) -> Compile:
    flags = _include_flags(machine, toolkit, first)
    return planned_trial(machine, [compiler, *flags, "-c", f"{_SOURCE}.cpp"], CUDASHIM_TOOLKIT=toolkit.root)


def clang_trial(machine: Machine, clang: str, toolkit: Toolkit) -> Compile:
    root = clang_root(machine, toolkit)
    return planned_trial(
        machine, [clang, f"--cuda-path={root}", *_include_flags(machine, toolkit), "-c", f"{_SOURCE}.cu"]
    )


def _include_flags(machine: Machine, toolkit: Toolkit | None, first: Sequence[str] = ()) -> list[str]:
    """As CMake writes them once it has found any library in an environment: that, and then the toolkit."""
    try:
        words = ["c++", *variable_words(machine, "CPPFLAGS"), *variable_words(machine, "CXXFLAGS")]
        given = GCC.parse(machine, "c++", words, {}).mentions
    except UnparsableError:
        given = []
    flags = [word for mention in given for word in ("-isystem" if mention.system else "-I", mention.path)]
    folders = [
        *first,
        *(f"{prefix}/include" for prefix in active_environments(machine)),
        *([toolkit.include] if toolkit else []),
    ]
    return flags + [word for folder in folders for word in ("-isystem", folder)]


def planned_trial(machine: Machine, words: list[str], **variables: str) -> Compile:
    return planned(machine.having(CUDASHIM_DISABLE="", CUDASHIM_DRY_RUN="", **variables), words)
