"""A host compiler or a C library that is newer than the toolkit can work with, and that no repair has dealt with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.cuda.hosts import accepted_compilers, is_refused, newest_accepted
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import quoted
from cudashim.plan.headers.glibc import clashing

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.cuda.toolkit import Toolkit
    from cudashim.diagnosis.checks.compile import Compile

_USE_CONDA_COMPILER = 'export NVCC_APPEND_FLAGS="$NVCC_APPEND_FLAGS -ccbin $CONDA_PREFIX/bin/g++"'


def check(compile: Compile) -> Iterator[Finding]:
    machine, draft = compile
    toolchain, toolkit, nvcc = draft.toolchain, draft.toolkit, compile.nvcc
    if not (nvcc and toolchain and toolkit and compile.is_cuda):
        return
    cuda, host = f"CUDA {dotted(toolkit.version)}", toolchain.host
    allowed = any(word.lstrip("-") == "allow-unsupported-compiler" for word in compile.words)
    if is_refused(machine, toolkit, host) and not allowed:
        name = host.driver.name
        yield Finding(
            "host-compiler-too-new",
            f"nvcc's host compiler {nvcc.host_compiler} is {name} {dotted(host.version)},"
            f" and {cuda} supports {name} up to {newest_accepted(machine, toolkit)[name]}.",
            "Give nvcc an older one, in place of any -ccbin that you set:",
            _installed(compile, toolkit) or _from_conda(compile, toolkit),
        )
    libc = compile.holder("features.h")
    if libc and "glibc-declarations" not in draft.policy.repairs and (names := clashing(draft, toolkit.include, libc)):
        yield Finding(
            "glibc-too-new",
            f"glibc is too new for {cuda}: both declare {names[0]}, with different exception specifications.",
            "Move to a newer toolkit, or give nvcc a host compiler that brings an older glibc:",
            _from_conda(compile, toolkit),
        )


def _installed(compile: Compile, toolkit: Toolkit) -> list[str]:
    for path, _ in accepted_compilers(compile.machine, toolkit):
        flag = quoted(f' -ccbin "{path}"' if " " in path else f" -ccbin {path}")
        return [f"export CUDAHOSTCXX={quoted(path)}", f'export NVCC_APPEND_FLAGS="$NVCC_APPEND_FLAGS"{flag}']
    return []


def _from_conda(compile: Compile, toolkit: Toolkit) -> list[str]:
    newest = newest_accepted(compile.machine, toolkit).get("gcc")
    return [
        f"conda install -c conda-forge gxx{f'={newest}' if newest else ''} 'sysroot_linux-64<2.41'",
        _USE_CONDA_COMPILER,
    ]
