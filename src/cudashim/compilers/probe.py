"""Running a compiler to ask it something."""

from __future__ import annotations

import os
import subprocess

from cudashim.compilers.lookup import path_for_compilers
from cudashim.compilers.wrappers import depend_on
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

TIMEOUT_SECONDS = 120
# They would add to the answer, make the probe write a file of the build's, or report it to `run` as a compile.
_UNSET = (
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "CUDASHIM_RUN",
)


def ask(machine: Machine, argv: list[str], variables: dict[str, str] | None = None, text: str = "") -> tuple[int, str]:
    """Run a program with `text` as its input, and return its exit status and all output.

    What `machine` caches then depends on the program, and on what is installed beside it.
    """
    machine.take_time()
    depend_on(machine, argv[0])
    environ = {name: value for name, value in machine.environ.items() if name not in _UNSET}
    environ.update({"PATH": path_for_compilers(machine.unwatched())} if "PATH" in environ else {})
    if not os.path.isdir(machine.absolute(environ.get("TMPDIR", "/"))):  # nvcc would refuse even a dry run.
        del environ["TMPDIR"]
    environ.update(LC_ALL="C", CUDASHIM_PLANNED="1", **(variables or {}))
    try:
        done = subprocess.run(
            argv,
            input=text.encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environ,
            cwd=machine.cwd,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CudashimError(f"{argv[0]} did not answer a probe within {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        return 126, str(error)
    return done.returncode, os.fsdecode(done.stdout)
