"""What the CMake build tree around the working directory says about its compilers."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

# Of the CUDA language, FindCUDAToolkit and FindCUDA.
NVCC_SETTINGS = ("CMAKE_CUDA_COMPILER", "CUDAToolkit_NVCC_EXECUTABLE", "CUDA_NVCC_EXECUTABLE")
COMPILER_SETTINGS = ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_CUDA_COMPILER")
_WANTED = (*(f"{name}:" for name in NVCC_SETTINGS + COMPILER_SETTINGS), "CMAKE_HOME_DIRECTORY:", "CCACHE")
_PROBES = ("CompilerId", "CompilerABI")


def cmake_root(machine: Machine) -> str | None:
    return next((folder for folder in machine.ancestors(".") if machine.is_file(f"{folder}/CMakeCache.txt")), None)


def cmake_cache(machine: Machine) -> dict[str, str]:
    """The cache variables about the compilers, the source tree and ccache; empty outside a build tree."""
    return cmake_cache_in(machine, root) if (root := cmake_root(machine)) else {}


def cmake_cache_in(machine: Machine, root: str) -> dict[str, str]:
    def read(inner: Machine) -> dict[str, str]:
        try:
            lines = os.fsdecode(inner.read(f"{root}/CMakeCache.txt")).splitlines()
        except OSError:
            return {}
        entries = (line.partition("=") for line in lines if not line.startswith(("//", "#")))
        return {key.partition(":")[0]: value for key, _, value in entries if any(part in key for part in _WANTED)}

    return machine.cached(("cmake", root), read)


def is_compiler_probe(source: str) -> bool:
    """CMake records the directories that these compiles search as implicit, and drops them from all later ones."""
    name = os.path.basename(source)
    return "CMake" in name and any(probe in name for probe in _PROBES)
