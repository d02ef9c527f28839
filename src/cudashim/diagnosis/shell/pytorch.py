"""What torch.utils.cpp_extension refuses before it compiles."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.compilers.facts import host_facts
from cudashim.cuda.gpus import gpus
from cudashim.cuda.pytorch import compiler_bounds, oldest_gcc
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import AUTO, Finding, needs_toolchain
from cudashim.diagnosis.shell.survey import PYTORCH

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.cuda.pytorch import Torch
    from cudashim.diagnosis.shell.survey import Shell

MISMATCH, NO_NVCC = "pytorch-mismatch", "pytorch-finds-no-nvcc"
_SWITCHED_ON = ("ON", "1", "YES", "TRUE", "Y")


def check(shell: Shell) -> Iterator[Finding]:
    torch = shell.torch
    if not (torch and torch.cuda):
        return
    title = f"PyTorch {torch.version}"
    nvcc = shell.nvcc(PYTORCH)
    release = shell.release(nvcc) if nvcc else ()
    if not nvcc:
        where = f"looks for {shell.torch_home}/bin/nvcc, which is not there" if shell.torch_home else "finds no nvcc"
        yield needs_toolchain(NO_NVCC, f"{title} {where}. Its extensions need CUDA {torch.cuda[0]}.")
    elif release and release[0] != torch.cuda[0]:
        summary = (
            f"{title} was built with CUDA {dotted(torch.cuda)}, and refuses {nvcc}, which is CUDA {dotted(release)}."
        )
        yield needs_toolchain(MISMATCH, summary)
    yield from _compiler(shell, torch, release if release[:1] == torch.cuda[:1] else torch.cuda)


def no_architectures(shell: Shell) -> Iterator[Finding]:
    machine = shell.machine
    if (
        shell.torch
        and shell.torch.cuda
        and machine.getenv("TORCH_CUDA_ARCH_LIST") in ("", "native")
        and not gpus(machine)
    ):
        summary = "There is no GPU and TORCH_CUDA_ARCH_LIST names none, so PyTorch stops with an IndexError."
        advice = "Name the GPUs to build for. These cover Turing and all that came later:"
        remedy = ["export TORCH_CUDA_ARCH_LIST='7.5;8.0+PTX'"]
        yield Finding("no-architectures", summary, advice, remedy, toolkit=AUTO)


def _compiler(shell: Shell, torch: Torch, release: tuple[int, ...]) -> Iterator[Finding]:
    machine = shell.machine
    if not shell.cxx:
        return
    host = host_facts(machine, shell.cxx, "c++", [])
    named = f"{'$CXX, ' if machine.getenv('CXX') else ''}{shell.cxx} ({host.driver.name} {dotted(host.version)})"
    # PyTorch goes by the name that it was given, so it takes a clang that is named by its path for gcc.
    family = "clang" if (machine.getenv("CXX") or os.path.basename(shell.cxx)).startswith("clang") else "gcc"
    bounds = compiler_bounds(machine, torch, release, family)
    checks = machine.getenv("TORCH_DONT_CHECK_COMPILER_ABI") not in _SWITCHED_ON
    if host.version and checks and bounds and not bounds[0] <= host.version < bounds[1]:
        accepted = f"{family} from {bounds[0][0]} to {bounds[1][0] - 1}"
        summary = f"PyTorch {torch.version} refuses {named}: with CUDA {dotted(release)} it accepts {accepted}."
        yield needs_toolchain("pytorch-refuses-compiler", summary)
    elif host.driver.name == "gcc" and () < host.version < (oldest := oldest_gcc(machine, torch),):
        summary = f"The headers of PyTorch {torch.version} need gcc {oldest} or newer, and the compiler is {named}."
        yield needs_toolchain("pytorch-refuses-compiler", summary)
