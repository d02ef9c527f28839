"""What `run` has to say after a build. It only advises, so trouble in finding out is passed over."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from cudashim.compilers.names import is_compiler
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.diagnosis.finding import Finding
    from cudashim.intercept.server import Exit
    from cudashim.intercept.session import Session

_MAX_FAILURES = 8


class Witness:
    """Looks at each compiler that fails while its files still exist, and says afterwards why the build failed."""

    def __init__(self, machine: Machine, argv: list[str], options: argparse.Namespace) -> None:
        self._findings: list[Finding] = []
        self._failures = 0

    def look(self, ended: Exit) -> None:
        """The compiler waits until this returns. It is called on a thread of its own."""
        if not ended.status or "_HERE_" in ended.environ or not is_compiler(os.path.realpath(ended.program)):
            return
        self._failures += 1
        if self._failures > _MAX_FAILURES:
            return
        from cudashim.diagnosis.checks.compile import planned
        from cudashim.diagnosis.checks.every import findings_for

        machine = Machine({**ended.environ, "CUDASHIM_PLANNED": ""}, ended.cwd)
        try:
            self._findings += findings_for(planned(machine, [ended.program, *ended.argv[1:]]), read_sources=True)
        except (CudashimError, OSError):
            return

    def notes(self, session: Session) -> list[str]:
        """Return the lines to print after the summary. An indented one is a command to paste."""
        if not (session.status and self._findings):
            return []
        finding = self._findings[0]
        return [f"{finding.summary} {finding.advice}", *(f"  {command}" for command in finding.remedy)]
