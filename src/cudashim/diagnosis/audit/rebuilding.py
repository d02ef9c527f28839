"""The commands that rebuild just the objects that an audit found wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.diagnosis.pasting import command_line, short_path

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.result import Audit

_MAX_NAMED = 10


def rebuild_commands(audit: Audit, cwd: str) -> list[str]:
    """No build system knows that a search order changed, but each remakes a missing object."""
    wrong = audit.wrong
    if not wrong:
        return []
    if len(wrong) <= _MAX_NAMED:
        commands = [command_line("rm", "-f", short_path(entry.output, cwd)) for entry in wrong]
    else:
        commands = [command_line("cudashim", "audit", "--print0", short_path(audit.root, cwd)) + " | xargs -0 rm -f"]
    for build in dict.fromkeys(entry.build for entry in wrong):
        if build and not build.only_compiles:
            commands.append(command_line("cudashim", "run", "--", *build.command(short_path(build.folder, cwd))))
    return commands
