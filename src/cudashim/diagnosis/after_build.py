"""What `run` has to say after a build. It only advises, so trouble in finding out is passed over.

A build that goes well should not pay for the diagnosis, so that is imported only when it is needed.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.names import is_compiler
from cudashim.diagnosis.failure.killed import oom_kills
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.diagnosis.failure.build import Build
    from cudashim.diagnosis.failure.probes import Probe
    from cudashim.diagnosis.finding import Finding
    from cudashim.diagnosis.linked import Linked
    from cudashim.intercept.server import Exit
    from cudashim.intercept.session import Session

# Failures, and apart from them libraries, may each take this much CPU time and this share of the build's duration.
_SECONDS, _SHARE = 2, 0.05
# A failure that had to wait this long for its turn came with another, which will do.
_SECONDS_OF_WAITING = 0.3
_MAX_FAILURES = 200


class Failure(NamedTuple):
    # When the compiler was let go.
    time: float
    cwd: str
    output: str
    probe: Probe | None
    findings: list[Finding]


class Witness:
    """Looks at each compiler that fails or links a shared library, while its files still exist, and reports later."""

    def __init__(self, machine: Machine, argv: list[str], options: argparse.Namespace) -> None:
        self._given = machine, argv, options
        self._started = time.monotonic()
        self._oom_kills = oom_kills()
        self._turn = threading.Lock()
        self._spent = {True: 0.0, False: 0.0}
        self._failures: list[Failure] = []
        self._linked: Linked | None = None

    def look(self, ended: Exit) -> None:
        """The compiler waits until this returns. It is called on a thread of its own."""
        if "_HERE_" in ended.environ:
            return
        is_cache = not is_compiler(os.path.realpath(ended.program))
        with self._advising():
            if ended.status and (not is_cache or "-c" in ended.argv):
                self._look_at_failure(ended, is_cache)
            elif not is_cache:
                self._look_at_library(ended)

    def notes(self, session: Session) -> list[str]:
        """Return the lines to print after the summary. An indented one is a command to paste."""
        with self._advising(), self._turn:
            if session.status == 0:
                return self._linked.warnings() if self._linked else []
            if session.status > 0 or session.status == -signal.SIGKILL:
                from cudashim.diagnosis.failure.verdict import why

                return why(self._build(), session, self._failures, oom_kills() > self._oom_kills)
        return []

    def _look_at_failure(self, ended: Exit, is_cache: bool) -> None:
        """Beneath a cache, the compiler reports for itself, unless it ran in a server."""
        from cudashim.diagnosis.failure.probes import Probe, probe_kind

        probe = probe_kind(ended.cwd, ended.argv)
        if probe is Probe.OF_A_FEATURE:
            return
        failure: Failure | None = Failure(0, ended.cwd, "", probe, [])
        with self._taking_turn(failed=True) as (has_time, waited):
            # That it failed is worth knowing even if the cause cannot be found.
            with self._advising():
                if has_time and not is_cache and waited < _SECONDS_OF_WAITING:
                    failure = self._examined(ended, probe)
            if failure and (failure.findings or len(self._failures) < _MAX_FAILURES):
                self._failures.append(failure._replace(time=time.time()))

    def _examined(self, ended: Exit, probe: Probe | None) -> Failure | None:
        """Return None for a mere question to the compiler, such as -qversion."""
        from cudashim.diagnosis.failure.failed_call import as_called, causes

        compile = as_called(ended)
        command = compile.draft.given
        if command and not command.inputs:
            return None
        output = compile.machine.absolute(command.output.value) if command and command.output else ""
        # The summary of a dry run already says what would have been fixed.
        is_said = compile.draft.fixes and ended.environ.get("CUDASHIM_DRY_RUN")
        findings = causes(ended, compile, oom_kills() > self._oom_kills) if command and not is_said else []
        return Failure(0, ended.cwd, output, probe, findings)

    def _look_at_library(self, ended: Exit) -> None:
        with self._taking_turn(failed=False) as (has_time, _):
            if has_time:
                from cudashim.diagnosis.linked import Linked

                self._linked = self._linked or Linked(self._build())
                self._linked.look(ended)

    def _build(self) -> Build:
        from cudashim.diagnosis.failure.build import Build

        machine, argv, options = self._given
        # The build has changed what the caller's Machine remembers.
        return Build(Machine(machine.environ, machine.cwd), argv, options)

    @contextlib.contextmanager
    def _taking_turn(self, failed: bool) -> Iterator[tuple[bool, float]]:
        """Yield whether there is time left, and how long the turn took to come."""
        arrived = time.monotonic()
        with self._turn:
            now, before = time.monotonic(), sum(os.times()[:4])
            try:
                yield self._spent[failed] < _SECONDS + _SHARE * (now - self._started), now - arrived
            finally:
                self._spent[failed] += sum(os.times()[:4]) - before

    @contextlib.contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            if self._given[0].switched_on("CUDASHIM_DEBUG"):
                raise
