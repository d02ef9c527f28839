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

_CHECKS = (host_compiler, mismatched_parts, wrong_nvcc, missing_headers, clang_wrappers, stale_precompiled, mixed_cccl)


def findings_for(compile: Compile) -> Iterator[Finding]:
    for module in _CHECKS:
        yield from module.check(compile)
