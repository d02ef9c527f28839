"""Which of all that went wrong during a build is why it failed."""

from __future__ import annotations

import itertools
import os
import signal
from typing import TYPE_CHECKING

from cudashim.cuda.cmake_tree import configured_nvcc
from cudashim.diagnosis.failure import cmake_cache, killed, old_compiler
from cudashim.diagnosis.failure.advice import advice, toolkit_for
from cudashim.diagnosis.failure.probes import Probe, probe_kind

if TYPE_CHECKING:
    from cudashim.diagnosis.after_build import Failure
    from cudashim.diagnosis.failure.build import Build
    from cudashim.diagnosis.finding import Finding
    from cudashim.intercept.session import Session
    from cudashim.launch.log import Record

_HEDGE = "No compiler failed. If this package compiles CUDA, this is the likely cause:"
# A build tool may start a job in the moment before it learns that another has failed.
_SECONDS_TO_NOTICE = 0.1
# The kinds of finding that another toolkit can cause.
_OF_THE_TOOLKIT = (
    "cmake-needs-more",
    "unknown-architecture",
    "removed-from-cuda",
    "toolkit-too-old",
    "wrong-nvcc",
    "host-compiler-too-new",
    "old-objects",
)


def why(build: Build, session: Session, failures: list[Failure], saw_oom_kill: bool) -> list[str]:
    machine, calls = build.machine, list(session.tally.latest)
    working = [call for call in calls if not probe_kind(call["cwd"], call["command"])]
    working = [call for call in working if call["sources"] or call["output"]]
    fatal = _fatal(failures, calls, working)
    findings = [finding for failure in fatal for finding in failure.findings]
    roots = cmake_cache.trees_of(build, [one.cwd for one in fatal] or [call["cwd"] for call in calls])
    stale = [pair for root in roots for pair in cmake_cache.vanished(machine, root)] if not fatal else []
    lead = []
    if not fatal and not stale:
        findings = _killed(session, working, saw_oom_kill)
        if not findings and not any(source.endswith(".cu") for call in working for source in call["sources"]):
            from cudashim.diagnosis.failure.before_compiling import examine

            findings, is_sure = examine(build, calls)
            lead = [] if is_sure or not findings else [_HEDGE]
    is_configuring = not (fatal or working or stale)
    blaming = [finding for finding in findings if finding.kind in _OF_THE_TOOLKIT]
    if (blaming or is_configuring) and (
        stale := [pair for root in roots for pair in cmake_cache.outdated(machine, root)]
    ):
        # The shell's own toolkit is what the user meant.
        findings = [
            one._replace(advice="", remedy=[], toolkit="", run_options=()) if one in blaming else one
            for one in findings
        ]
    findings += [finding for finding, _ in stale]
    trees = [tree for _, tree in stale]
    if toolkit_for(build, findings) and not trees:
        trees = [cmake_cache.Tree(root) for root in roots if configured_nvcc(machine, root)]
    if not trees and any(finding.kind == old_compiler.KIND and finding.remedy for finding in findings):
        trees = [cmake_cache.Tree(root, cmake_cache.ALL_COMPILERS) for root in roots]
    return [*lead, *advice(build, findings, trees)] if findings else []


def _fatal(failures: list[Failure], calls: list[Record], working: list[Record]) -> list[Failure]:
    """Return the failures after which nothing was started or, as under `make -k`, those that were never made good."""

    def is_last(failure: Failure) -> bool:
        later = working if failure.probe is Probe.OF_THE_COMPILER else calls
        return not later or later[-1]["time"] < failure.time + _SECONDS_TO_NOTICE * (failure.probe is not Probe.PERHAPS)

    def is_made_good(failure: Failure) -> bool:
        return os.path.isfile(failure.output) and os.path.getmtime(failure.output) > failure.time

    standing = [failure for failure in failures if not is_made_good(failure)]
    return list(filter(is_last, standing)) or [failure for failure in standing if failure.probe is None]


def _killed(session: Session, working: list[Record], saw_oom_kill: bool) -> list[Finding]:
    """A compiler that is killed itself has no chance to report."""
    # What came before a link has been used, and perhaps cleaned up.
    unlinked = itertools.takewhile(lambda call: call["stage"] != "link", reversed(working))
    source = killed.left_nothing(itertools.islice(unlinked, 2 * (os.cpu_count() or 1)))
    if source:
        cause = (
            "was killed for want of memory"
            if saw_oom_kill
            else "ended without a word or an output, as when it is killed for want of memory"
        )
        return [killed.killed(source, cause)]
    if saw_oom_kill and working and session.status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return [killed.killed((working[-1]["sources"] or ["the link"])[0], "was running when memory ran out")]
    return []
