"""Two things that nvcc does not say: that it is probably the wrong one, and that its command is too long."""

from __future__ import annotations

import os

from cudashim.errors import CudashimError
from cudashim.launch.recipe import LENGTH_STEP
from cudashim.search.environments import in_environment
from cudashim.toolchain.toolkit import toolkit_at, toolkit_owning
from cudashim.toolchain.versions import dotted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from cudashim.parse.command import Command
    from cudashim.plan.model import Plan
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolkit import Toolkit

# nvcc runs each step as one `sh -c` string, and Linux limits a single argument to this.
MAX_STEP_BYTES = 128 * 1024
# More than what nvcc adds to a step by itself.
_NVCC_SHARE = 16 * 1024


def check_nvcc(machine: Machine, plan: Plan, parse_edited: Callable[[], Command]) -> None:
    if plan.toolchain is None or plan.command is None:
        return
    if plan.toolkit and (release := plan.toolkit.version):
        for what, other in other_toolkits(machine, plan):
            if other.version not in ((), release):
                plan.warnings.append(
                    f"{plan.toolchain.compiler} is CUDA {dotted(release)}, but {what} is CUDA {dotted(other.version)}:"
                    " probably the wrong nvcc (see `cudashim doctor`)"
                )
                break
    if not plan.fixes:
        return
    growth = sum(map(_size, plan.argv)) - sum(map(_size, plan.command.argv))
    if sum(_size(word.text) for word in plan.command.words) + growth + _NVCC_SHARE + LENGTH_STEP > MAX_STEP_BYTES:
        plan.exact = True
        _check_length(machine, plan.toolchain.compiler, plan.command, parse_edited())


def other_toolkits(machine: Machine, plan: Plan) -> Iterator[tuple[str, Toolkit]]:
    home = machine.getenv("CUDA_HOME")
    # `run` and `env` export a CUDA_HOME of their own finding, which says nothing about the user's wishes.
    if home and home != machine.getenv("CUDASHIM_EXPORTED_ROOT") and (toolkit := toolkit_at(machine, home)):
        yield f"CUDA_HOME={home}", toolkit
    for directory in plan.after:
        foreign = "cuda_runtime.h" in directory.cuda_names and directory.groups == ["project"]
        toolkit = toolkit_owning(machine, directory.path) if foreign else None
        if toolkit and not in_environment(machine, directory.path):
            yield f"the include directory {directory.path}", toolkit


def _size(word: str) -> int:
    """With the quotes and the space that nvcc puts around it."""
    return len(os.fsencode(word)) + 3


def _check_length(machine: Machine, nvcc: str, given: Command, edited: Command) -> None:
    from cudashim.toolchain.probe import ask

    def longest_step(command: Command) -> int:
        _, output = ask(machine, [nvcc, "--dryrun", *(word.text for word in command.words)])
        return max(len(os.fsencode(line.removeprefix("#$ "))) for line in output.split("\n"))

    length = longest_step(edited)
    if length >= MAX_STEP_BYTES:
        cause = "cudashim's flags make it" if longest_step(given) < MAX_STEP_BYTES else "it is"
        raise CudashimError(
            f"nvcc cannot run a step of 128 KiB or more, and {cause} {length} bytes;"
            " shorten or drop some include directories"
        )
