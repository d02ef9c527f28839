"""All checks, the most certain cause of a failure first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.diagnosis.checks import (
    clang_wrappers,
    host_compiler,
    mismatched_parts,
    missing_headers,
    mixed_cccl,
    stale_precompiled,
    wrong_nvcc,
)

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.finding import Finding


def findings_for(compile: Compile, read_sources: bool = False) -> Iterator[Finding]:
    for module in (host_compiler, mismatched_parts, wrong_nvcc, missing_headers):
        yield from module.check(compile)
    if read_sources:
        yield from missing_headers.check_sources(compile)
    for module in (clang_wrappers, stale_precompiled, mixed_cccl):
        yield from module.check(compile)
