"""Which toolkit a compile belongs to."""

from __future__ import annotations

from cudashim.compilers.lookup import is_shim_directory, path_directories
from cudashim.cuda.ambient import configured_toolkit, exported_toolkit, toolkit_of_nvcc
from cudashim.cuda.cmake_tree import cmake_root, configured_nvcc
from cudashim.cuda.environments import in_environment, wheel_package
from cudashim.cuda.toolkit import RUNTIME_HEADER, Toolkit, toolkit_at, toolkit_owning
from cudashim.cuda.versions import declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.driver import Toolchain
    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine

_SIGNS_INSIDE = frozenset([RUNTIME_HEADER, "cub"])
_SIGNS_BESIDE = frozenset(["targets", "conda-meta"])


def _named_toolkits(machine: Machine, processor: str, order: list[Directory]) -> list[Toolkit]:
    """Return the toolkits that the search order has a part of, in that order."""
    toolkits: dict[object, Toolkit] = {}
    for directory in order:
        parent, _, name = directory.path.rstrip("/").rpartition("/")
        likely = machine.among(directory.path, _SIGNS_INSIDE)
        if likely or (name == "include" and machine.among(parent or ".", _SIGNS_BESIDE)):
            toolkit = toolkit_owning(machine, directory.path, processor)
            # A runtime wheel has the headers and no compiler: it is a copy, not a toolkit.
            if toolkit and (machine.is_file(toolkit.nvcc) or _stands_alone(machine, toolkit)):
                toolkits.setdefault(machine.identity(toolkit.include), toolkit)
    return list(toolkits.values())


def own_toolkit(machine: Machine, toolchain: Toolchain, order: list[Directory]) -> Toolkit | None:
    """Return the toolkit whose headers nvcc, or clang compiling CUDA, searches by itself."""
    if toolchain.nvcc:
        for path, _, origin in toolchain.nvcc.implicit:
            if origin == "nvcc.profile" and machine.is_dir(path):
                return Toolkit(machine, toolchain.nvcc.root, path)
        for directory in order:  # A distribution's nvcc relies on the host compiler's own directories.
            if directory.mention.built_in and machine.among(directory.path, _SIGNS_INSIDE) >= {RUNTIME_HEADER}:
                return Toolkit(machine, toolchain.nvcc.root, directory.path)
    root = toolchain.nvcc.root if toolchain.nvcc else toolchain.host.cuda_root
    return toolkit_at(machine, root, toolchain.host.processor) if root else None


def host_toolkit(machine: Machine, processor: str, order: list[Directory]) -> Toolkit | None:
    """Return, for a host compile, the toolkit that the same build's device compiles use, as far as we can tell."""
    named = _named_toolkits(machine, processor, order)
    beneath_nvcc = machine.getenv("_HERE_")
    known = (
        (toolkit_at(machine, f"{beneath_nvcc}/..", processor) if beneath_nvcc else None)
        or configured_toolkit(machine, processor)
        or _cmake_toolkit(machine, processor)
    )
    if known is None:
        # What the shell adds to every command says less than what the build names.
        background = {machine.identity(root) for root in (machine.getenv("CONDA_PREFIX"), "/usr") if root}
        deliberate = [toolkit for toolkit in named if machine.identity(toolkit.root) not in background]
        outside = [toolkit for toolkit in deliberate if not in_environment(machine, toolkit.include)]
        by_flag = {directory.identity for directory in order if not directory.mention.origin.startswith("$C")}
        outside = [toolkit for toolkit in outside if machine.identity(toolkit.include) in by_flag] or outside
        # Unlike a prefix's `include`, its `targets` has nothing else that a build could want.
        searched = {directory.identity for directory in order if "/targets/" in directory.path}
        targets = [toolkit for toolkit in named if machine.identity(toolkit.include) in searched]
        candidates = outside or deliberate or targets
        if len(candidates) == 1:
            return candidates[0]
        known = exported_toolkit(machine, processor) or _toolkit_on_path(machine, processor)
        if candidates and not any(_same_root(machine, toolkit, known) for toolkit in candidates):
            return candidates[0]
        if known and not candidates and _names_another_runtime_wheel(machine, order, known):
            return None
    # The named one knows the target of a cross build.
    return next((toolkit for toolkit in named if _same_root(machine, toolkit, known)), known or next(iter(named), None))


def _names_another_runtime_wheel(machine: Machine, order: list[Directory], guess: Toolkit) -> bool:
    """A build that names only that will link the wheel's library, whatever else this shell has."""
    holders = (directory.path for directory in order if RUNTIME_HEADER in machine.among(directory.path, _SIGNS_INSIDE))
    return any(
        wheel_package(machine, path) and declared_version(machine, path, "runtime") != guess.version for path in holders
    )


def _same_root(machine: Machine, toolkit: Toolkit, other: Toolkit | None) -> bool:
    return other is not None and machine.identity(toolkit.root) == machine.identity(other.root)


def _stands_alone(machine: Machine, toolkit: Toolkit) -> bool:
    return machine.is_dir(f"{toolkit.include}/crt") and not in_environment(machine, toolkit.include)


def _cmake_toolkit(machine: Machine, processor: str) -> Toolkit | None:
    nvcc = configured_nvcc(machine, cmake_root(machine))
    return toolkit_of_nvcc(machine, nvcc, processor) if nvcc else None


def _toolkit_on_path(machine: Machine, processor: str) -> Toolkit | None:
    """Where a whole build is intercepted, its device compiles most likely go to the nvcc on PATH."""
    whole = machine.getenv("CUDASHIM_HOOK") or any(
        is_shim_directory(machine, path) for path in path_directories(machine)
    )
    return toolkit_of_nvcc(machine, "nvcc", processor) if whole else None
