"""The lines that `run` prints for some findings: each cause, then one remedy for them all."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.diagnosis.failure import killed
from cudashim.diagnosis.finding import AUTO

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.diagnosis.failure.build import Build
    from cudashim.diagnosis.failure.cmake_cache import Tree
    from cudashim.diagnosis.finding import Finding


def toolkit_for(build: Build, findings: Sequence[Finding]) -> str:
    """Return the value of --toolkit that would help, a release before `auto`; empty if it has been tried."""
    values = sorted({finding.toolkit for finding in findings} - {"", build.toolkit})
    return next((value for value in values if value != AUTO or not build.toolkit), "")


def advice(
    build: Build, findings: Sequence[Finding], trees: Sequence[Tree] = (), then: Sequence[str] = ()
) -> list[str]:
    """Return sentences, then indented commands that end with the build's own. `then` comes just before that one."""
    # Of one kind, the longest remedy covers the most.
    by_kind = {one.kind: max((other for other in findings if other.kind == one.kind), key=_size) for one in findings}
    findings = list(by_kind.values())
    toolkit = toolkit_for(build, findings)
    sentences, commands = [], []
    for finding in findings:
        remedy = [command for command in finding.remedy if "cudashim env --toolkit" not in command]
        is_covered = finding.toolkit and (toolkit or not remedy)
        sentences.append(finding.summary if is_covered else f"{finding.summary} {finding.advice}".rstrip())
        commands += [] if is_covered else remedy
    if toolkit:
        sentences.append(f"Give the build {'a toolchain that fits' if toolkit == AUTO else f'CUDA {toolkit}'}:")
    commands += [command for tree in trees for command in tree.refreshing(build, toolkit)]
    options = [option for finding in findings for option in finding.run_options]
    argv = [*build.argv, *dict.fromkeys(word for finding in findings for word in finding.arguments)]
    argv = killed.with_one_job(argv) if killed.KIND in by_kind else argv
    if commands or toolkit or options or argv != build.argv:
        commands += [*then, build.again(argv, toolkit, options)]
    sentences[:-1] = [sentence[:-1] + "." if sentence.endswith(":") else sentence for sentence in sentences[:-1]]
    return [*sentences, *(f"  {command}" for command in dict.fromkeys(commands))]


def _size(finding: Finding) -> int:
    return sum(map(len, finding.remedy))
