"""A CMake tree that `run` has configured records nothing of cudashim, and so is not fixed outside `run`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import is_shim, names_cudashim
from cudashim.cuda.cmake_tree import CACHE_FILE, cmake_cache, cmake_root, configured_nvcc
from cudashim.cuda.names import MARKERS
from cudashim.diagnosis.audit.build_files import Build
from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.pasting import short_path
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.intercept.tally import Tally

_MAX_TARGETS = 200
_WITH_LAUNCHER = "configure it with -DCMAKE_CUDA_COMPILER_LAUNCHER=cudashim and the same for C and CXX"


def unfixed_outside_run(machine: Machine, tally: Tally, any_was_fixed: bool) -> Iterator[str]:
    for root in dict.fromkeys(cmake_root(Machine({}, folder, machine)) for folder in tally.cmake_probes):
        settings = cmake_cache(machine, root)
        tools = [value.partition(";")[0] for name, value in settings.items() if "_COMPILER" in name and value]
        if not root or any(names_cudashim(tool) or is_shim(machine, tool) for tool in tools):
            continue
        if any_was_fixed or _needs_a_fix(Machine(machine.environ, root, machine)):
            tree = short_path(root, machine.cwd)
            line = f"{tree} needs fixes that last only under cudashim. Build it under `run` or `env`"
            # Kokkos puts a launcher of its own there.
            yield line if "\nKokkos_" in machine.text(f"{root}/{CACHE_FILE}") else f"{line}, or {_WITH_LAUNCHER}"


def _needs_a_fix(machine: Machine) -> bool:
    """Plan one compile with every directory of CUDA headers that the tree's build files name."""
    root = machine.cwd
    # The Makefile generators keep each target's flags in its own directory.
    targets = machine.text("CMakeFiles/TargetDirectories.txt").splitlines()[:_MAX_TARGETS]
    files = [f"{target}/{name}" for target in targets for name in ("flags.make", "includes_CUDA.rsp")]
    builds = [Build(machine, root, CACHE_FILE), *(Build(machine, "/", path) for path in filter(machine.is_file, files))]
    folders = [path for build in builds for path in build.paths if machine.among(path, MARKERS)]
    nvcc = configured_nvcc(machine, root)
    compiler = nvcc or cmake_cache(machine, root).get("CMAKE_CXX_COMPILER", "c++")
    own = builds[0].toolkit.includes if builds[0].toolkit else []
    try:
        named = [f"-I{folder}" for folder in dict.fromkeys(folders) if folder not in own]
        fixes = planned(machine, [compiler, *named, "-c", f"/dev/null/trial.{'cu' if nvcc else 'cpp'}"]).draft.fixes
    except CudashimError:
        return False
    return any(fix["action"] != "add" for fix in fixes)
