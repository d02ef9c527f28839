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


def findings_for(compile: Compile) -> Iterator[Finding]:
    for check in (
        host_compiler.check,
        mismatched_parts.check,
        wrong_nvcc.check,
        missing_headers.check,
        clang_wrappers.check,
        stale_precompiled.check,
        mixed_cccl.check,
    ):
        yield from check(compile)
