"""A clang too old to keep CUDA's `__noinline__` macro out of libstdc++."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.compilers.facts import host_facts
from cudashim.cuda.hosts import host_compilers
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.installers import conda_install, system_install
from cudashim.diagnosis.pasting import quoted

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.system.machine import Machine

_CLASHING = "bits/shared_ptr_base.h"
_WRAPPED_SINCE = 17
_MACRO = re.compile(r"define __noinline__[\s\\]+__attribute__")


def check(compile: Compile) -> Iterator[Finding]:
    machine, toolchain, toolkit = compile.machine, compile.draft.toolchain, compile.draft.toolkit
    if compile.nvcc or not (compile.is_cuda and toolchain and toolkit):
        return
    unwrapped = not (compile.holder(_CLASHING) or "").endswith("/cuda_wrappers")
    if unwrapped and "((__noinline__" in compile.text(_CLASHING) and _MACRO.search(compile.text("crt/host_defines.h")):
        clangs = (path for path in host_compilers(machine) if "clang" in os.path.basename(path))
        newer = [path for path in clangs if host_facts(machine, path, "c++", []).version >= (_WRAPPED_SINCE,)]
        yield Finding(
            "clang-wrappers",
            f"{toolchain.compiler} (clang {dotted(toolchain.host.version)}) cannot compile <memory> as CUDA"
            f" {dotted(toolkit.version)}: its cuda_wrappers lacks {_CLASHING}, so CUDA's __noinline__ macro"
            " breaks this libstdc++.",
            f"Compile CUDA with clang {_WRAPPED_SINCE} or newer:",
            [f"export CUDACXX={quoted(newer[0])}"] if newer else _install(machine),
        )


def _install(machine: Machine) -> list[str]:
    if prefix := machine.getenv("CONDA_PREFIX"):
        installing = conda_install(machine, prefix, [f"clangxx>={_WRAPPED_SINCE}"])
        return [*installing, f"export CUDACXX={quoted(f'{prefix}/bin/clang++')}"]
    return [
        *system_install(machine, ["clang-19"], ["clang"]),
        "export CUDACXX=$(command -v clang++-19 || echo clang++)",
    ]
