"""What `run` has to say after a build. It only advises, so trouble in finding out is passed over."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from cudashim.diagnosis.audit.nearby import nearby_trees
from cudashim.diagnosis.pasting import command_line, counted, short_path
from cudashim.errors import CudashimError
from cudashim.parse.host import BACKENDS
from cudashim.store.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.finding import Finding

_MAX_SUSPECTS = 8
# Following the includes of a PyTorch source takes about a second.
_MAX_READ = 3


def notes(machine: Machine, records: list[dict[str, Any]], failed: bool) -> list[str]:
    """Lines to print after the summary. `records` are the build's log entries."""
    # The build has changed what the caller's Machine remembers.
    machine = Machine(machine.environ, machine.cwd)
    lines = []
    if failed and (finding := next(_findings(machine, records), None)):
        lines += [f"{finding.summary} {finding.advice}", *(f"  {command}" for command in finding.remedy)]
    return lines + list(_stale_trees(machine, records))


def _findings(machine: Machine, records: list[dict[str, Any]]) -> Iterator[Finding]:
    from cudashim.diagnosis.checks.compile import planned
    from cudashim.diagnosis.checks.every import findings_for

    for rank, record in enumerate(_suspects(records)):
        for words in _commands(record):
            try:
                yield from findings_for(
                    planned(Machine(machine.environ, record["cwd"], machine), words), read_sources=rank < _MAX_READ
                )
            except (CudashimError, OSError):
                continue


def _commands(record: dict[str, Any]) -> Iterator[list[str]]:
    """The logged command, by the real compiler's path: the user's PATH may not lead to it."""
    compiler = record["compiler"]
    words = record.get("command") or [compiler, "-c", *record["sources"]]
    if record.get("beneath") == "nvcc" and record.get("toolkit"):
        # An nvcc that no hook reached, as when CMake identifies it. We saw only its host compiler.
        allowed = ["-allow-unsupported-compiler"] if any("NO_HOST_COMPILER_CHECK" in word for word in words) else []
        host = [] if os.path.basename(compiler) in BACKENDS else ["-ccbin", compiler]
        yield [f"{record['toolkit']}/bin/nvcc", *host, *allowed, "-x", "cu", "-c", os.devnull]
    names = list(map(os.path.basename, words))
    start = names.index(os.path.basename(compiler)) if os.path.basename(compiler) in names else 0
    yield [compiler, *words[start + 1 :]]


def _suspects(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The latest compiles that left no fresh output. If all did, a link or a test failed, and no header is to blame."""
    suspects = []
    for record in reversed(records):
        words = record.get("command") or []
        named = [value for option, value in zip(words, words[1:]) if option == "-o"]
        try:
            done = (
                bool(named) and os.path.getmtime(os.path.join(record["cwd"], named[-1])) >= record.get("time", 0) - 0.01
            )
        except OSError:
            done = False
        # Where the directory is gone, as after a configure check, nothing can be told.
        if record.get("sources") and not done and os.path.isdir(record["cwd"]):
            suspects.append(record)
            if len(suspects) == _MAX_SUSPECTS:
                break
    return suspects


def _stale_trees(machine: Machine, records: list[dict[str, Any]]) -> Iterator[str]:
    for tree in nearby_trees(machine, (record["cwd"] for record in records)):
        if not (tree.ninja_logs or tree.depfiles or tree.precompiled):
            continue
        from cudashim.diagnosis.audit.auditor import audit

        try:
            result = audit(machine, tree)
        except (CudashimError, OSError):
            continue
        # Configured trees that merely lie under one directory need not agree with each other.
        odd = [
            entry
            for entry in result.other_release
            if not (entry.build and entry.build.toolkit and entry.build.folder != tree.root)
        ]
        if (number := len(result.stray) + len(odd)) and not result.objects_gone:
            folder = short_path(tree.root, machine.cwd)
            yield (
                f"{counted(number, 'object')} in the build tree {'was' if number == 1 else 'were'} built against other"
                f" CUDA headers; see `{command_line('cudashim', 'audit', folder)}`"
            )
