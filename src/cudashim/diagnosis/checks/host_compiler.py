"""A host compiler or a C library that is newer than the toolkit can work with, and that no repair has dealt with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.cuda.hosts import accepted_compilers, is_refused, newest_accepted
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import Finding, needs_toolchain
from cudashim.diagnosis.pasting import appended, quoted
from cudashim.plan.headers.glibc import clashing

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.cuda.toolkit import Toolkit
    from cudashim.diagnosis.checks.compile import Compile

_TOO_NEW = "host-compiler-too-new"


def check(compile: Compile) -> Iterator[Finding]:
    machine, draft = compile
    toolchain, toolkit, nvcc = draft.toolchain, draft.toolkit, compile.nvcc
    if not (nvcc and toolchain and toolkit and compile.is_cuda):
        return
    cuda, host = f"CUDA {dotted(toolkit.version)}", toolchain.host
    allowed = any(word.lstrip("-") == "allow-unsupported-compiler" for word in compile.words)
    if is_refused(machine, toolkit, host) and not allowed:
        name = host.driver.name
        summary = (
            f"nvcc's host compiler {nvcc.host_compiler} is {name} {dotted(host.version)},"
            f" and {cuda} supports {name} up to {newest_accepted(machine, toolkit)[name]}."
        )
        remedy = _installed(compile, toolkit)
        advice = "Give nvcc an older one, in place of any -ccbin that you set:"
        yield Finding(_TOO_NEW, summary, advice, remedy) if remedy else needs_toolchain(_TOO_NEW, summary)
    libc = compile.holder("features.h")
    if libc and "glibc-declarations" not in draft.policy.repairs and (names := clashing(draft, toolkit.include, libc)):
        summary = f"glibc is too new for {cuda}: both declare {names[0]}, with different exception specifications."
        advice = "The policy disables the repair `glibc-declarations`, which mends this. See which file does:"
        yield Finding("glibc-too-new", summary, advice, ["cudashim config"])


def _installed(compile: Compile, toolkit: Toolkit) -> list[str]:
    for path, _ in accepted_compilers(compile.machine, toolkit):
        flag = f'-ccbin "{path}"' if " " in path else f"-ccbin {path}"
        return [f"export CUDAHOSTCXX={quoted(path)}", appended("NVCC_APPEND_FLAGS", flag)]
    return []
