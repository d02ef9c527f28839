"""Parts of a toolkit that are not installed at all."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.cuda.parts import environment_parts
from cudashim.diagnosis.checks.installing import CCCL, CRT, CURAND, RUNTIME, part_with_header, to_install
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import in_words, short_path

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.checks.installing import Part


def check(compile: Compile, included: Iterable[tuple[str, str]] = ()) -> Iterator[Finding]:
    """Name at once all that the compiler needs itself, and each header in `included`, which comes with its user."""
    machine, toolkit, nvcc = compile.machine, compile.draft.toolkit, compile.nvcc
    # Of an nvcc that cannot start, it is not known what it would search.
    if not (nvcc.version if nvcc else toolkit and compile.uses_toolkit):
        return
    missing: list[Part] = []
    needs: dict[str, list[str]] = {}
    for header, user in (*_needed(compile), *included):
        part = part_with_header(header)
        # A header that an installed library lacks is a typo or a matter of versions.
        if part and part not in missing and not is_installed(compile, part):
            missing.append(part)
            needs.setdefault(short_path(user, machine.cwd), []).append(f"<{header}>")
    if missing:
        root = toolkit.root if toolkit else nvcc.root if nvcc else ""
        release = (toolkit.version if toolkit else ()) or (nvcc.version[:2] if nvcc else ())
        titles = in_words([part.title for part in missing])
        users = ", and ".join(f"{user} needs {in_words(headers)}" for user, headers in needs.items())
        summary = f"{users}, which {'is' if len(missing) == 1 else 'are'} not installed."
        yield to_install(machine, Finding("missing-headers", summary, f"Install {titles}:", []), root, release, missing)


def is_installed(compile: Compile, part: Part) -> bool:
    """Tell whether a compile finds a part's headers, or cudashim would lend them from an environment."""
    machine, draft = compile
    lenders = []
    if draft.toolkit and part not in (RUNTIME, CRT) and "environment-parts" in draft.policy.repairs:
        lenders = environment_parts(machine, draft.toolkit, [directory.path for directory in draft.after])
    return all(
        compile.holder(header) or any(machine.is_file(f"{folder}/include/{header}") for folder in lenders)
        for header in part.headers[: None if part is CCCL else 1]
    )


def _needed(compile: Compile) -> Iterator[tuple[str, str]]:
    if compile.is_cuda:
        name = os.path.basename(compile.draft.compiler)
        yield from ((part.headers[0], name) for part in ((RUNTIME, CRT) if compile.nvcc else (RUNTIME, CRT, CURAND)))
    if not compile.holder("nv/target") and "<nv/target>" in compile.text("cuda_fp16.h"):
        yield "nv/target", "cuda_fp16.h"
