"""Running a compiler to ask it something."""

from __future__ import annotations

import os
import subprocess

from cudashim.errors import CudashimError
from cudashim.parse.nvcc import FLAG_VARIABLES
from cudashim.toolchain.variables import compiler_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

TIMEOUT_SECONDS = 120
# They would add to the answer, or make the probe write a file of the build's.
_UNSET = (
    *FLAG_VARIABLES,
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
)


def ask(machine: Machine, argv: list[str], variables: dict[str, str] | None = None) -> tuple[int, str]:
    """The exit status and all output. The result then depends on the program and on what is installed beside it."""
    real = machine.real(argv[0])
    for path in (argv[0], os.path.dirname(real), os.path.dirname(os.path.dirname(real)) + "/conda-meta"):
        machine.watch(path)
    inherited = {**machine.environ, **compiler_variables(machine.unwatched())}
    environ = {name: value for name, value in inherited.items() if value is not None and name not in _UNSET}
    environ.update(LC_ALL="C", CUDASHIM_PLANNED="1", **(variables or {}))
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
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
