"""Building the exec hook at first use, with the machine's own C compiler, so that the wheel needs no binary."""

from __future__ import annotations

import os

from cudashim.compilers.lookup import compiler_in, find_compiler
from cudashim.compilers.names import DRIVER_OF_NAME, WRAPPERS
from cudashim.system.artifacts import data_directories, digest
from cudashim.system.errors import CudashimError, UsageError
from cudashim.system.machine import Machine
from cudashim.system.private import check_may_run, make_private_directory, scratch_name

LIBRARY = "libcudashim-hook.so"
SOURCE = os.path.join(os.path.dirname(__file__), "hook.c")
FLAGS = [
    *("-std=gnu11", "-O1", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
    "-Wl,-z,noseparate-code,-z,norelro",  # Every process of a build maps it, and fewer segments load sooner.
    '-DNAMES="' + "".join(f"{name} " for name in (*DRIVER_OF_NAME, *WRAPPERS)) + '"',
]
# LD_PRELOAD is split at the first two, and the loader expands the last.
_UNFIT = frozenset(" :$")


def hook_library(machine: Machine) -> str:
    """Return the path of a hook that loads on this machine."""
    name = digest((machine.read(SOURCE), FLAGS, os.uname().machine))
    problem = "there is no directory of your own, without a space or a colon in its path, from which code may run"
    for root in data_directories(machine):
        path = f"{root}/hook/{name}/{LIBRARY}"
        try:
            if _UNFIT.isdisjoint(path):
                make_private_directory(os.path.dirname(path))
                check_may_run(os.path.dirname(path))
                if not os.access(path, os.X_OK):
                    _build(machine, path)
                return path
        except (OSError, CudashimError) as error:
            problem = str(error)
            if not isinstance(error, OSError):
                break
    raise UsageError(
        f"cannot set up the exec hook: {problem}. Two ways in need none: the launcher, as in"
        ' -DCMAKE_CUDA_COMPILER_LAUNCHER=cudashim, and the shims, as in PATH="$(cudashim shims):$PATH"'
    )


def _build(machine: Machine, path: str) -> None:
    from cudashim.compilers.probe import ask

    named = (find_compiler(machine, name) for name in ("/usr/bin/cc", "cc", "gcc", "clang"))
    compilers = [*(found.path for found in named if found), *filter(None, [compiler_in(machine, "CC")])]
    problem = "no C compiler is on PATH"
    scratch = scratch_name(path)
    try:
        for compiler in dict.fromkeys(compilers):
            status, output = ask(machine, [compiler, SOURCE, *FLAGS, "-o", scratch])
            if not status:
                os.chmod(scratch, 0o700)
                # The loader only complains of a library that it cannot load, and goes on.
                status, output = ask(machine, ["/bin/sh", "-c", ":"], {"LD_PRELOAD": scratch})
                if not status and scratch not in output:
                    os.replace(scratch, path)
                    return
            errors = [line for line in output.splitlines() if "error" in line.lower()] or [
                output.strip() or "it failed"
            ]
            problem = f"{compiler} could not build one that loads: {errors[0]}"
    finally:
        if os.path.exists(scratch):
            os.unlink(scratch)
    raise CudashimError(problem)
