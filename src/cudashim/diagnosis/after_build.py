"""What `run` has to say after a build. It only advises, so trouble in finding out is passed over."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from cudashim.diagnosis.audit.nearby import nearby_trees
from cudashim.diagnosis.pasting import command_line, counted, short_path
from cudashim.errors import CudashimError
from cudashim.store.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.finding import Finding

_MAX_SUSPECTS = 8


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

    for record in _suspects(records):
        # The logged command names the real compiler, which the user's PATH may not lead to.
        words = record.get("command") or [record["compiler"], "-c", *record["sources"]]
        names = [os.path.basename(word) for word in words]
        compiler = os.path.basename(record["compiler"])
        arguments = words[names.index(compiler) + 1 if compiler in names else 1 :]
        try:
            yield from findings_for(
                planned(Machine(machine.environ, record["cwd"], machine), [record["compiler"], *arguments])
            )
        except (CudashimError, OSError):
            continue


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
        if record.get("sources") and not done:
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
        if result.wrong and not result.objects_gone:
            folder = short_path(tree.root, machine.cwd)
            number = len(result.wrong)
            yield (
                f"{counted(number, 'object')} in the build tree {'was' if number == 1 else 'were'} built against other"
                f" CUDA headers; see `{command_line('cudashim', 'audit', folder)}`"
            )
