"""Builds that would find no nvcc, or not the one that the user means."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.compilers.names import is_nvcc
from cudashim.cuda.ambient import ROOT_VARIABLES
from cudashim.cuda.finder import IN_WHEEL, installation_at
from cudashim.cuda.toolkit import toolkit_at
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import AUTO, Finding, needs_toolchain
from cudashim.diagnosis.packages import site_of
from cudashim.diagnosis.pasting import quoted
from cudashim.diagnosis.shell.survey import CMAKE, MAKE
from cudashim.provision.assembly import links_by_itself

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.shell.survey import Shell


def no_nvcc(shell: Shell) -> Finding:
    """Describe a shell in which Make and CMake find no nvcc."""
    entries = [entry for entry in shell.installations if entry.nvcc]
    wanted = shell.torch.cuda[:1] if shell.torch else ()
    entry = next((one for one in entries if not wanted or shell.release(one.nvcc)[:1] == wanted), None)
    if entry is None:
        installed = f"none of PyTorch's CUDA {wanted[0]} is" if wanted and entries else "none is"
        return needs_toolchain("no-nvcc", f"No nvcc is on PATH, and {installed} installed in the usual places.")
    summary = f"No nvcc is on PATH, so a build will not find CUDA {dotted(shell.release(entry.nvcc))} in {entry.root}."
    if IN_WHEEL in entry.found_by:  # CMake cannot use pip's layout as it is.
        return needs_toolchain("no-nvcc", summary)
    remedy = [f'export PATH={quoted(f"{entry.root}/bin")}:"$PATH"']
    return Finding("no-nvcc", summary, "Put it there:", remedy, toolkit=AUTO)


def cmake_takes_another(shell: Shell) -> Iterator[Finding]:
    on_path, taken = shell.nvcc(MAKE), shell.nvcc(CMAKE)
    if on_path and is_nvcc(taken) and not shell.machine.getenv("CUDACXX"):
        meant, other = shell.release(on_path), shell.release(taken)
        if meant != other:
            summary = (
                f"CMake takes {taken} (CUDA {dotted(other)}), which lies beside the C++ compiler, and not the first"
                f" nvcc on PATH (CUDA {dotted(meant)})."
            )
            remedy = [f"export CUDACXX={quoted(on_path)}"]
            yield Finding("cmake-takes-another-nvcc", summary, "Name that one:", remedy, toolkit=AUTO)


def cmake_cannot_use(shell: Shell) -> Iterator[Finding]:
    """CMake looks for libcudart.so, and a wheel has the libraries only under their numbers."""
    machine, nvcc = shell.machine, shell.nvcc(CMAKE)
    toolkit = installation_at(machine, nvcc).toolkit if is_nvcc(nvcc) else None
    if toolkit and site_of(machine, toolkit.root) and not links_by_itself(machine, toolkit):
        summary = f"CMake's find_package(CUDAToolkit) misses libraries in {toolkit.root}, as pip lays it out."
        yield needs_toolchain("cmake-needs-more", summary)


def dangling_roots(shell: Shell) -> Iterator[Finding]:
    machine = shell.machine
    for name in ROOT_VARIABLES:
        root = machine.getenv(name)
        if root and not toolkit_at(machine, root) and not machine.is_program(f"{root}/bin/nvcc"):
            why = (
                "it is a list, and has to be one directory"
                if ":" in root
                else "it has neither bin/nvcc nor cuda_runtime.h"
            )
            summary = f"{name}={root} is not a CUDA toolkit: {why}."
            real = next((entry.root for entry in shell.installations if entry.nvcc), "")
            remedy = f"export {name}={quoted(real)}" if real else f"unset {name}"
            yield Finding(
                "no-such-toolkit", summary, "Builds that trust it will not find CUDA:", [remedy], toolkit=AUTO
            )
