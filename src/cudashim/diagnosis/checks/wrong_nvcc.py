"""A toolkit that the user named, and an nvcc of another release."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.cuda.pytorch import find_torch
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import quoted
from cudashim.plan.nvcc_checks import wrong_nvcc

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile


def check(compile: Compile) -> Iterator[Finding]:
    machine, toolkit = compile.machine, compile.draft.toolkit
    if not (compile.nvcc and toolkit and (wrong := wrong_nvcc(compile.draft))):
        return
    summary, other = wrong
    torch = find_torch(machine)
    if torch and torch.cuda[:1] == toolkit.version[:1] != other.version[:1]:
        advice = f"PyTorch was built with CUDA {dotted(torch.cuda)}, so keep this nvcc and name its toolkit:"
        remedy = [f"export CUDA_HOME={quoted(toolkit.root)}"]
    elif machine.is_program(other.nvcc):
        advice = f"To build with CUDA {dotted(other.version)}, run this, then configure the build afresh:"
        remedy = [f'export PATH={quoted(f"{other.root}/bin")}:"$PATH"', f"export CUDA_HOME={quoted(other.root)}"]
        remedy += [f"export CUDACXX={quoted(other.nvcc)}"] if machine.getenv("CUDACXX") else []
    else:
        advice = f"{other.root} has no nvcc. Stop naming it, and name the toolkit that has:"
        remedy = [f"export CUDA_HOME={quoted(toolkit.root)}"]
    yield Finding("wrong-nvcc", f"{summary}.", advice, remedy)
