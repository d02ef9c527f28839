"""What a CMake build tree says about its compilers."""

from __future__ import annotations

import os

from cudashim.compilers.names import is_nvcc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

CACHE_FILE = "CMakeCache.txt"
# The settings of the CUDA language, of FindCUDAToolkit and of FindCUDA.
_NVCC_SETTINGS = ("CMAKE_CUDA_COMPILER", "CUDAToolkit_NVCC_EXECUTABLE", "CUDA_NVCC_EXECUTABLE")
_WANTED = (*_NVCC_SETTINGS, "CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_PREFIX_PATH", "CMAKE_HOME_DIRECTORY")
_PROBES = ("CompilerId", "CompilerABI")


def cmake_root(machine: Machine) -> str | None:
    """Return the build tree around the working directory."""
    return next((folder for folder in machine.ancestors(".") if machine.is_file(f"{folder}/{CACHE_FILE}")), None)


def cmake_cache(machine: Machine, root: str | None) -> dict[str, str]:
    """Return a tree's settings for its compilers, their launchers, its source and its prefixes."""

    def read(inner: Machine) -> dict[str, str]:
        lines = (line for line in inner.text(f"{root}/{CACHE_FILE}").splitlines() if line.startswith(_WANTED))
        return {key.partition(":")[0]: value for key, _, value in (line.partition("=") for line in lines)}

    return machine.cached(("cmake", root), read) if root else {}


def configured_nvcc(machine: Machine, root: str | None) -> str | None:
    settings = cmake_cache(machine, root)
    return next(filter(is_nvcc, (settings.get(name, "").partition(";")[0] for name in _NVCC_SETTINGS)), None)


def is_compiler_probe(source: str) -> bool:
    """CMake records the directories that these compiles search as implicit, and drops them from all later ones."""
    name = os.path.basename(source)
    return "CMake" in name and any(probe in name for probe in _PROBES)
