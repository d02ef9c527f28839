"""Running a compiler on the side, to hear what it says. Nobody else hears of it."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator

# They would report the attempt as one of the build's calls, or have it write one of the build's files.
_UNSET = ("CUDASHIM_RUN", "CUDASHIM_TELL", "CUDASHIM_LOG", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")
# Without colours, a message is easy to match.
_ESCAPES = re.compile(r"\x1b\[[\d;]*[mK]")
_ERROR = re.compile(r"^\S.*?[:)] (?:fatal |catastrophic )?error(?: #[\w-]+)?: .*\n", re.M)
_MAX_BYTES = 1 << 20
_POLL_SECONDS = 0.01


class Outcome(NamedTuple):
    # None if it was stopped.
    status: int | None
    messages: str

    @property
    def first_error(self) -> str:
        return found[0].strip() if (found := _ERROR.search(self.messages)) else ""


class Attempt:
    def __init__(self, process: subprocess.Popen[bytes], descriptor: int) -> None:
        self._process = process
        self._descriptor = descriptor
        self._started = time.monotonic()

    def outcome(self, cpu_seconds: float, wall_seconds: float, to_the_end: bool = False) -> Outcome:
        """Wait for its first error, or its end. CPU time is the main limit, as the build may hog the cores."""
        while (status := self._process.poll()) is None:
            elapsed = time.monotonic() - self._started
            if elapsed > wall_seconds or (elapsed > cpu_seconds and self._cpu_seconds() > cpu_seconds):
                break
            has_failed = not to_the_end and _ERROR.search(self._messages())
            time.sleep(_POLL_SECONDS * (4 if elapsed > cpu_seconds else 1))  # After an error, for its notes.
            if has_failed:
                break
        return Outcome(status, self._messages())

    def _messages(self) -> str:
        return _ESCAPES.sub("", os.fsdecode(os.pread(self._descriptor, _MAX_BYTES, 0)))

    def _cpu_seconds(self) -> float:
        import psutil

        try:
            first = psutil.Process(self._process.pid)
            return sum(sum(process.cpu_times()[:4]) for process in (first, *first.children(recursive=True)))
        except psutil.Error:  # One of its steps has just ended.
            return 0


@contextlib.contextmanager
def attempt(program: str, argv: list[str], environ: dict[str, str], cwd: str) -> Iterator[Attempt]:
    """Start a compiler, and on leaving stop it and all its steps."""
    environ = {name: value for name, value in environ.items() if name not in _UNSET}
    # The linker then names symbols as the files do.
    environ.update(LC_ALL="C", COLLECT_NO_DEMANGLE="1", CUDASHIM_PLANNED="1")
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen(
            argv,
            executable=program,
            env=environ,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=messages,
            start_new_session=True,
        )
        try:
            yield Attempt(process, messages.fileno())
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
