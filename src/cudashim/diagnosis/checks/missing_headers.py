"""Parts of a toolkit that are not installed at all."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.checks.installing import CCCL, CRT, CURAND, PARTS, RUNTIME, install_command
from cudashim.diagnosis.finding import Finding
from cudashim.plan.includes import Walk

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.checks.installing import Part


def check(compile: Compile) -> Iterator[Finding]:
    """For what the compiler and the toolkit need themselves."""
    return _missing(compile, _needed(compile))


def check_sources(compile: Compile) -> Iterator[Finding]:
    """For what the sources include, which takes reading their headers."""
    includes = Walk.of(compile.draft).includes(compile.draft.sources)
    return _missing(compile, ((one.header, one.includer) for one in includes if one.certain and not one.found))


def _missing(compile: Compile, needed: Iterator[tuple[str, str]]) -> Iterator[Finding]:
    if not (compile.draft.toolkit or (compile.nvcc and compile.nvcc.version)):
        return
    for header, user in needed:
        part = _part_with(header)
        # A header that an installed library lacks is a typo or a matter of versions.
        if part and not all(map(compile.holder, part.headers[: None if part is CCCL else 1])):
            yield _finding(compile, part, f"{user} needs <{header}>, which is not installed.")


def _finding(compile: Compile, part: Part, summary: str) -> Finding:
    toolkit, nvcc = compile.draft.toolkit, compile.nvcc
    root = toolkit.root if toolkit else nvcc.root if nvcc else ""
    release = (toolkit.version if toolkit else ()) or (nvcc.version[:2] if nvcc else ())
    advice = f"It comes with {part.title}: {part.conda} from conda, {part.wheel(release)} from pip. Install it:"
    return Finding("missing-headers", summary, advice, [install_command(compile.machine, root, release, [part])])


def _needed(compile: Compile) -> Iterator[tuple[str, str]]:
    if compile.is_cuda:
        name = os.path.basename(compile.draft.compiler)
        yield from ((part.headers[0], name) for part in ((RUNTIME, CRT) if compile.nvcc else (RUNTIME, CRT, CURAND)))
    if not compile.holder("nv/target") and "<nv/target>" in compile.text("cuda_fp16.h"):
        yield "nv/target", "cuda_fp16.h"


def _part_with(header: str) -> Part | None:
    if header.startswith(("cub/", "thrust/", "cuda/std/", "nv/")):
        return CCCL
    return next((part for part in PARTS if header in part.headers), None)
