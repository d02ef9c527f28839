"""Messages that are about the compiler or the machine, and not about any source."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.compilers.targets import known_architectures
from cudashim.cuda.finder import installations
from cudashim.cuda.gpus import gpus
from cudashim.cuda.pytorch import find_torch
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.checks import mismatched_parts
from cudashim.diagnosis.failure.killed import killed
from cudashim.diagnosis.finding import Finding, needs_toolchain
from cudashim.diagnosis.installers import system_install
from cudashim.provision.needs import Needs

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_NO_CXX = re.compile(r"^(\S+): (?:fatal )?error:? (?:cannot execute|trying to exec) '(?:\S*/)?cc1plus'", re.M)
_NO_HOST = re.compile(r"^(.+): No such file or directory\n.*Failed to preprocess host compiler properties", re.M)
_MIXED_STEPS = re.compile(
    r"Unsupported \.version [\d.]+; current version is|\b(cicc|ptxas|cudafe\+\+): (command )?not found"
)
_ARCHITECTURE = re.compile(r"(?:Unsupported gpu architecture|Value) '((?:compute|sm)_(\d+)[af]?)'")
_OUT_OF_MEMORY = re.compile(r"virtual memory exhausted|out of memory|std::bad_alloc|Killed signal terminated", re.I)
# If no installed toolkit knows an architecture, one of these does.
_TO_OFFER = ((12, 9), (13, 0), (13, 4), (11, 8))


def check(compile: Compile, said: str) -> Iterator[Finding]:
    machine = compile.machine
    if (found := _NO_CXX.search(said)) and not compile.nvcc:
        remedy = system_install(machine, ["g++"], ["gcc-c++"])
        yield Finding("no-host-compiler", f"{found[1]} is installed without its C++ compiler.", "Install it:", remedy)
    elif found:
        yield needs_toolchain("no-host-compiler", f"nvcc's host compiler, {found[1]}, is installed without C++.")
    elif found := _NO_HOST.search(said):
        yield needs_toolchain("no-host-compiler", f"nvcc needs a host compiler, and there is no {found[1]}.")
    elif found := _MIXED_STEPS.search(said):
        summary = f"The programs that nvcc runs are missing or of different releases ({found[0]} ...)."
        yield next(mismatched_parts.check(compile), needs_toolchain("mismatched-parts", summary))
    elif found := _ARCHITECTURE.search(said):
        yield from _architecture(compile, found[1], int(found[2]))
    elif "No space left on device" in said:
        summary = "The compiler found a disk full."
        yield Finding("disk-full", summary, "Free some space in the build's directory and in TMPDIR, or /tmp.", [])
    elif _OUT_OF_MEMORY.search(said) and compile.draft.sources:
        yield killed(compile.draft.sources[0], "ran out of memory")


def other_release(compile: Compile, kind: str, summary: str, release: tuple[int, ...]) -> Finding:
    """Return a finding whose remedy is another toolkit, unless the PyTorch that is being built against rules it out."""
    torch = find_torch(compile.machine) if any("/torch/" in word for word in compile.words) else None
    if torch and torch.cuda and torch.cuda[0] != release[0]:
        advice = (
            f"CUDA {dotted(release)} would do, but PyTorch {torch.version} needs CUDA {torch.cuda[0]}."
            f" Take another release of the project, or a PyTorch that was built with CUDA {release[0]}."
        )
        return Finding(kind, summary, advice, [])
    return needs_toolchain(kind, summary, dotted(release))


def _architecture(compile: Compile, name: str, number: int) -> Iterator[Finding]:
    machine, draft = compile
    known = known_architectures(machine, draft.compiler) if compile.nvcc else []
    if not known or number in known:
        return
    is_dropped, own = number < known[0], draft.toolkit.version if draft.toolkit else ()
    asked = set(map(int, re.findall(r"(?:compute|sm)_(\d+)", " ".join(compile.words))))
    installed = [entry.toolkit.version for entry in installations(machine) if entry.toolkit and entry.nvcc]
    # The best release knows all that the command asks for, and the next best this one.
    wishes = [Needs(None, None, numbers, ()) for numbers in (sorted(asked), [number])]
    knowing = (one for wish in wishes for one in (*installed, *_TO_OFFER) if not wish.expected_of(one).gpus)
    release = next(knowing, own)
    if release == own:  # No release has it, so it is a typo.
        return
    summary = f"The build asks for {name}, which CUDA {dotted(own)} {'has dropped' if is_dropped else 'predates'}."
    present = gpus(machine)
    if present and set(present) <= set(known):
        advice = "This machine's GPU does not need it:"
        yield Finding("unknown-architecture", summary, advice, [], run_options=("--arch=native",))
    else:
        yield other_release(compile, "unknown-architecture", summary, release)
