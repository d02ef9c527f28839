"""Sampling the build's processes for compilers that no hook reached."""

from __future__ import annotations

import os
import time

import psutil

from cudashim.errors import CudashimError
from cudashim.parse.host import BACKENDS
from cudashim.parse.nvcc import is_nvcc_temporary
from cudashim.parse.words import UnparsableError
from cudashim.store.machine import Machine
from cudashim.toolchain.cmake_tree import is_compiler_probe
from cudashim.toolchain.lookup import family_of_name
from cudashim.toolchain.toolchain import parse

# The share of one core that sampling may use.
_CPU_SHARE = 0.004
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.04, 5.0
# Seconds of CPU that the first samples may spend beyond that share, so that a short build is seen too.
_ALLOWANCE = 0.01
# A process may exec a compiler some time after it starts.
_LOOKS = 4


class Watch:
    def __init__(self) -> None:
        # (working directory, source) -> the compiler that ran without cudashim in front of it
        self.unhooked: dict[tuple[str, str], str] = {}
        self._ours: dict[int, bool] = dict.fromkeys(psutil.pids(), False)
        self._looks_left: dict[int, int] = {}
        self._started = time.monotonic()
        self._cpu_at_start = time.process_time()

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
        spent = time.process_time() - self._cpu_at_start - _ALLOWANCE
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
        """Whether a process needs no further look."""
        try:
            process = psutil.Process(pid)
            argv = process.cmdline()
            family = family_of_name(argv[0]) if argv and os.path.basename(argv[0]) not in BACKENDS else None
            if family is None:
                return False
            # Its own steps are of no interest.
            self._ours[pid] = False
            environ = process.environ()
            if "CUDASHIM_PLANNED" not in environ and "_HERE_" not in environ:
                cwd = process.cwd()
                for source in parse(Machine(environ, cwd), argv, family, {}).sources:
                    # `nvcc -Xcompiler --version .c` is a way to ask for the host compiler's version.
                    exists = os.path.exists(os.path.join(cwd, source.value))
                    if exists and not (is_compiler_probe(source.value) or is_nvcc_temporary(source.value)):
                        self.unhooked[cwd, source.value] = argv[0] if "/" in argv[0] else process.exe()
        except (psutil.Error, OSError, UnparsableError, CudashimError):
            pass
        return True
