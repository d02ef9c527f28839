"""Sampling the build's processes for compilers that the exec hook did not reach."""

from __future__ import annotations

import os
import time

import psutil

from cudashim.compilers.names import LANGUAGE_OF_SUFFIX, is_compiler, is_nvcc_temporary
from cudashim.cuda.cmake_tree import is_compiler_probe
from cudashim.intercept.hook import LIBRARY

# The share of one core that sampling may use.
_CPU_SHARE = 0.001
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.04, 5.0
# Seconds of CPU that the first samples may spend beyond that share, so that a short build is seen too.
_ALLOWANCE = 0.01
# A process may exec a compiler some time after it starts.
_LOOKS = 4


class Watch:
    def __init__(self) -> None:
        # Each compiler that ran without cudashim in front of it, and the sources that it was seen with.
        self.escaped: dict[str, list[str]] = {}
        self._ours: dict[int, bool] = dict.fromkeys(psutil.pids(), False)
        self._looks_left: dict[int, int] = {}
        self._started = time.monotonic()
        self._cpu_at_start = time.thread_time()

    def tick(self, root: int) -> float:
        """Look at the processes that are new since the last call. Returns how long to pause."""
        alive = psutil.pids()
        known = self._ours
        self._ours = {pid: known[pid] for pid in alive if pid in known}
        self._ours[root] = True
        if root not in known:
            self._looks_left[root] = _LOOKS
        for pid in alive:
            if pid not in self._ours:
                self._adopt(pid)
        for pid, looks in list(self._looks_left.items()):
            self._looks_left[pid] = looks - 1
            if self._settled(pid) or looks == 1:
                del self._looks_left[pid]
        spent = time.thread_time() - self._cpu_at_start - _ALLOWANCE
        return min(max(spent / _CPU_SHARE - (time.monotonic() - self._started), _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _adopt(self, pid: int) -> bool:
        if pid not in self._ours:
            self._ours[pid] = False
            try:
                parent = psutil.Process(pid).ppid()
            except psutil.Error:
                return False
            if parent and self._adopt(parent):
                self._ours[pid] = True
                self._looks_left[pid] = _LOOKS
        return self._ours[pid]

    def _settled(self, pid: int) -> bool:
        """Note a process if it is a compile that escaped, and tell whether it needs no further look."""
        try:
            process = psutil.Process(pid)
            argv = process.cmdline()
            if not argv or not is_compiler(argv[0]):
                return False
            self._ours[pid] = False  # Its own steps are of no interest.
            environ, cwd = process.environ(), process.cwd()
            # The loader will run the hook in a dynamic program that has it in LD_PRELOAD, if it has not yet.
            is_caught = environ.get("CUDASHIM_PLANNED") or (
                LIBRARY in environ.get("LD_PRELOAD", "") and any("/ld" in one.path for one in process.memory_maps())
            )
            if not is_caught and process.cmdline() == argv:
                for source in (word for word in argv[1:] if word.rpartition(".")[2] in LANGUAGE_OF_SUFFIX):
                    # `nvcc -Xcompiler --version .c` is a way to ask for the host compiler's version.
                    exists = os.path.isfile(os.path.join(cwd, source))
                    if exists and not (is_compiler_probe(source) or is_nvcc_temporary(source)):
                        self.escaped.setdefault(argv[0] if "/" in argv[0] else process.exe(), []).append(source)
        except (psutil.Error, OSError):
            pass
        return True
