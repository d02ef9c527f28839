"""The commands that rebuild just the objects that an audit found wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.diagnosis.pasting import command_line, short_path

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.result import Audit

_MAX_NAMED = 10


def rebuild_commands(audit: Audit, cwd: str) -> list[str]:
    """No build system knows that a search order changed, but each remakes a missing object."""
    if len(audit.rebuild) <= _MAX_NAMED:
        commands = [command_line("rm", "-f", short_path(path, cwd)) for path in audit.rebuild]
    else:
        commands = [command_line("cudashim", "audit", "--print0", short_path(audit.root, cwd)) + " | xargs -0 rm -f"]
    outside = set(audit.outside)
    for build in dict.fromkeys(entry.build for entry in audit.wrong if entry.output not in outside):
        if build and not build.only_compiles:
            commands.append(command_line("cudashim", "run", "--", *build.command(short_path(build.folder, cwd))))
    return commands
