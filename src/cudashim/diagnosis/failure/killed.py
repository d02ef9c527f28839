"""A compiler that was killed, which is nearly always for want of memory."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.finding import Finding

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.launch.log import Record

KIND = "killed"
_ONE_JOB = "export MAX_JOBS=1 CMAKE_BUILD_PARALLEL_LEVEL=1 NVCC_THREADS=1"


def oom_kills() -> int:
    """Return how many processes the kernel has killed for memory, in any container."""
    try:
        with open("/proc/vmstat") as counters:
            return next((int(line.split()[1]) for line in counters if line.startswith("oom_kill ")), 0)
    except OSError:
        return 0


def killed(source: str, evidence: str) -> Finding:
    """`evidence` completes the sentence "The compiler of a.cu ..."."""
    return Finding(
        KIND, f"The compiler of {os.path.basename(source)} {evidence}.", "Run one job at a time:", [_ONE_JOB]
    )


def left_nothing(calls: Iterable[Record]) -> str:
    """Return the source of a compile whose output is as it was before, in a directory that is still there."""
    for call in calls:
        for path, before in call["outputs"].items() if call["stage"] == "compile" and call["sources"] else ():
            now = os.stat(path).st_ctime_ns if os.path.exists(path) else 0
            if now == before and path.endswith(".o") and os.path.isdir(os.path.dirname(path)):
                return str(call["sources"][0])
    return ""


def with_one_job(argv: list[str]) -> list[str]:
    """Return a build's command with the count of jobs that it gives set to one."""
    tool = os.path.basename(argv[0])
    if tool not in ("make", "gmake", "ninja") and not (tool == "cmake" and "--build" in argv):
        return argv
    words = []
    for previous, word in zip(["", *argv], argv):
        is_count = word.isdecimal() and previous in ("-j", "--jobs", "--parallel")
        if not is_count and not word.startswith(("-j", "--jobs", "--parallel")):
            words.append(word)
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], "-j1", *words[end:]]
