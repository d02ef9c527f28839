"""The cause of one compiler's failure. This runs while the compiler waits, so its files are still there."""

from __future__ import annotations

import os
import re
import signal
from typing import TYPE_CHECKING

from cudashim.diagnosis.checks import missing_headers
from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.checks.every import findings_for
from cudashim.diagnosis.failure import compile_errors, link_errors, tool_errors
from cudashim.diagnosis.failure.killed import killed
from cudashim.diagnosis.failure.reading import Reading
from cudashim.diagnosis.failure.replay import replay
from cudashim.diagnosis.shell.settings import refused_flags, unusable_temporary_directory
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.diagnosis.attempt import Outcome
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.finding import Finding
    from cudashim.intercept.server import Exit

_CPU_SECONDS = 0.5
# For a source whose text suggests a known fault, which it may take the compiler a while to reach.
_CPU_SECONDS_IF_SUSPECT = 6
# The exec hook waits for ten.
_WALL_SECONDS = 8
_LOCATION = re.compile(r"(.+?)(?::\d+|\(\d+\))")


def as_called(ended: Exit) -> Compile:
    machine = Machine({**ended.environ, "CUDASHIM_PLANNED": "", "CUDASHIM_DRY_RUN": ""}, ended.cwd)
    return planned(machine, [ended.program, *ended.argv[1:]])


def causes(ended: Exit, compile: Compile, saw_oom_kill: bool) -> list[Finding]:
    """Return what is wrong around a failed call; nothing if the fault is the project's own, or unknown."""
    machine, command = compile.machine, compile.draft.given
    assert command
    first = next((option.value for option in command.inputs), "")
    if command.driver.has_host_compiler and (found := list(unusable_temporary_directory(machine))):
        return found
    if ended.status in (signal.SIGKILL, 128 + signal.SIGKILL):  # nvcc passes on the fate of its steps.
        return [killed(first, "was killed, most likely for want of memory")]
    # What was read from a pipe cannot be read again.
    if any(option.value == "-" or option.value.startswith(("/dev/", "/proc/")) for option in command.inputs):
        return []
    with replay(ended, command) as running:
        reading = Reading(compile)
        seconds = _CPU_SECONDS_IF_SUSPECT if compile_errors.is_suspect(reading) else _CPU_SECONDS
        outcome = running.outcome(seconds, _WALL_SECONDS, to_the_end=not command.sources)
    if outcome.status == 0:
        return [killed(first, "failed, but passes when run again, so it was probably killed for want of memory")]
    if found := explained(compile, reading, outcome):
        return found
    if outcome.status is None and not outcome.first_error and saw_oom_kill:
        return [killed(first, "failed after the kernel had killed a process for want of memory")]
    return []


def explained(compile: Compile, reading: Reading, outcome: Outcome) -> list[Finding]:
    """Return the causes of what a compiler said, or if it was stopped before it said anything, of what it would."""
    said = outcome.messages
    told = [
        *tool_errors.check(compile, said),
        *compile_errors.check(reading, outcome),
        *link_errors.check(compile, said),
    ]
    if not told and "nvcc fatal" in said:
        told += refused_flags(compile.machine, compile.draft.compiler)
    place = _LOCATION.match(outcome.first_error)
    absent = compile_errors.absent_header(outcome)
    is_own = bool(place and reading.is_own(place[1])) or bool(absent and not place)
    named = [(absent, place[1] if place else os.path.basename(compile.draft.compiler))] if absent else []
    # A missing library is certain to stop the build, whatever else does.
    missing = list(missing_headers.check(compile, [*named, *reading.absent]))
    if missing:
        missing = list(missing_headers.check(compile, [*named, *reading.absent, *reading.absent_elsewhere()]))
    if told or is_own or not compile.draft.sources:
        return [*told, *missing]
    return [*[one for one in findings_for(compile) if one.kind != "missing-headers"][:1], *missing]
