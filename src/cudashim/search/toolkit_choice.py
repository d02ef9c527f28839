"""Which toolkit a compile belongs to."""

from __future__ import annotations

from cudashim.search.environments import in_environment, wheel_package
from cudashim.toolchain.ambient import configured_toolkit, exported_toolkit, toolkit_of_nvcc
from cudashim.toolchain.cmake_tree import NVCC_SETTINGS, cmake_cache
from cudashim.toolchain.lookup import family_of_name, is_shim_directory, path_directories
from cudashim.toolchain.toolkit import RUNTIME_HEADER, Toolkit, toolkit_at, toolkit_owning
from cudashim.toolchain.versions import declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.search.order import Directory
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolchain import Toolchain

_SIGNS_INSIDE = frozenset([RUNTIME_HEADER, "cub"])
_SIGNS_BESIDE = frozenset(["targets", "conda-meta"])


def _named_toolkits(machine: Machine, toolchain: Toolchain, order: list[Directory]) -> list[Toolkit]:
    """The toolkits that the search order has a part of, in that order."""
    toolkits: dict[object, Toolkit] = {}
    for directory in order:
        parent, _, name = directory.path.rstrip("/").rpartition("/")
        likely = machine.among(directory.path, _SIGNS_INSIDE)
        if likely or (name == "include" and machine.unwatched().among(parent or ".", _SIGNS_BESIDE)):
            toolkit = toolkit_owning(machine, directory.path, toolchain.host.processor)
            # A runtime wheel has the headers and no compiler: it is a copy, not a toolkit.
            if toolkit and (machine.is_file(toolkit.nvcc) or _stands_alone(machine, toolkit)):
                toolkits.setdefault(machine.identity(toolkit.include), toolkit)
    return list(toolkits.values())


def own_toolkit(machine: Machine, toolchain: Toolchain, order: list[Directory]) -> Toolkit | None:
    """The toolkit whose headers nvcc, or clang compiling CUDA, searches by itself."""
    if toolchain.nvcc:
        for path, _, origin in toolchain.nvcc.implicit:
            if origin == "nvcc.profile" and machine.is_dir(path):
                return Toolkit(machine, toolchain.nvcc.root, path)
        for directory in order:  # A distribution's nvcc relies on the host compiler's own directories.
            if directory.mention.built_in and machine.among(directory.path, _SIGNS_INSIDE) >= {RUNTIME_HEADER}:
                return Toolkit(machine, toolchain.nvcc.root, directory.path)
    root = toolchain.nvcc.root if toolchain.nvcc else toolchain.host.cuda_root
    return toolkit_at(machine, root, toolchain.host.processor) if root else None


def host_toolkit(machine: Machine, toolchain: Toolchain, order: list[Directory]) -> Toolkit | None:
    """For a host compile, the toolkit that the same build's device compiles use, as far as we can tell."""
    processor = toolchain.host.processor
    named = _named_toolkits(machine, toolchain, order)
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
        # Unlike a prefix's `include`, its `targets` has nothing else that a build could want.
        searched = {directory.identity for directory in order if "/targets/" in directory.path}
        targets = [toolkit for toolkit in named if machine.identity(toolkit.include) in searched]
        candidates = outside or deliberate or targets
        if len(candidates) == 1:
            return candidates[0]
        known = exported_toolkit(machine, processor) or _shimmed_toolkit(machine, processor)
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
    compilers = (cmake_cache(machine).get(name, "").partition(";")[0] for name in NVCC_SETTINGS)
    nvcc = next((compiler for compiler in compilers if family_of_name(compiler) == "nvcc"), None)
    return toolkit_of_nvcc(machine, nvcc, processor) if nvcc else None


def _shimmed_toolkit(machine: Machine, processor: str) -> Toolkit | None:
    """With the shims on PATH, device compiles go to the nvcc behind them."""
    shimmed = any(is_shim_directory(machine, folder) for folder in path_directories(machine))
    return toolkit_of_nvcc(machine, "nvcc", processor) if shimmed else None
