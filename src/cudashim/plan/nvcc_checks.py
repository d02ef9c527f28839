"""The pass for two things that nvcc does not say: that it is probably the wrong one, and that a command is too long."""

from __future__ import annotations

import os

from cudashim.cuda.ambient import DEFAULT_ROOT
from cudashim.cuda.environments import in_environment
from cudashim.cuda.toolkit import RUNTIME_HEADER, toolkit_at, toolkit_owning
from cudashim.cuda.versions import dotted
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.compilers.command import Command
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.plan.draft import Draft

# nvcc runs each step as one `sh -c` string, and Linux limits a single argument to this.
MAX_STEP_BYTES = 128 * 1024
# More than what nvcc adds to a step by itself, and than the commands that share a plan may differ by.
_MARGIN = 24 * 1024


def run(draft: Draft) -> None:
    if wrong := wrong_nvcc(draft):
        draft.warnings.append(f"{wrong[0]} (see `cudashim doctor`)")
    if draft.fixes and draft.given:
        growth = sum(map(_size, draft.argv)) - sum(map(_size, draft.given.argv))
        if sum(_size(word.text) for word in draft.given.words) + growth + _MARGIN > MAX_STEP_BYTES:
            draft.exact = True
            _check_length(draft, draft.given)


def wrong_nvcc(draft: Draft) -> tuple[str, Toolkit] | None:
    """If the user named a toolkit of another release than nvcc's, return a sentence that says so, and that toolkit."""
    release = draft.toolkit.version if draft.toolkit else ()
    for what, other in _other_toolkits(draft) if release else ():
        if other.version not in ((), release):
            versions = f"{draft.compiler} is CUDA {dotted(release)}, but {what} is CUDA {dotted(other.version)}"
            return f"{versions}: probably the wrong nvcc", other
    return None


def _other_toolkits(draft: Draft) -> Iterator[tuple[str, Toolkit]]:
    machine = draft.machine
    if (home := machine.getenv("CUDA_HOME")) and (toolkit := toolkit_at(machine, home)):
        yield f"CUDA_HOME={home}", toolkit
    # Behind nvcc's own, the directory that a project names by default has no say.
    first = next((one for one in draft.after if RUNTIME_HEADER in one.cuda_names), None)
    for directory in draft.after:
        if RUNTIME_HEADER in directory.cuda_names and directory.groups == ["project"]:
            by_default = directory is not first and directory.path.startswith(f"{DEFAULT_ROOT}/")
            toolkit = None if by_default else toolkit_owning(machine, directory.path)
            if toolkit and not in_environment(machine, directory.path):
                yield f"the include directory {directory.path}", toolkit


def _size(word: str) -> int:
    """Count a word with the quotes and the space that nvcc puts around it."""
    return len(os.fsencode(word)) + 3


def _check_length(draft: Draft, given: Command) -> None:
    from cudashim.compilers.probe import ask

    def longest_step(command: Command) -> int:
        _, output = ask(draft.machine, [draft.compiler, "--dryrun", *(word.text for word in command.words)])
        return max(len(os.fsencode(line.removeprefix("#$ "))) for line in output.split("\n"))

    length = longest_step(draft.command)
    if length >= MAX_STEP_BYTES:
        cause = "cudashim's flags make it" if longest_step(given) < MAX_STEP_BYTES else "it is"
        raise CudashimError(
            f"nvcc cannot run a step of 128 KiB or more, and {cause} {length} bytes;"
            " shorten or drop some include directories"
        )
