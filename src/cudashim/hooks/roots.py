"""The toolkit root that builds would have derived from nvcc's place on PATH, which is now a shim's."""

from __future__ import annotations

import os

from cudashim.store.machine import Machine
from cudashim.toolchain.ambient import toolkit_of_nvcc
from cudashim.toolchain.lookup import find_compiler, path_directories

ROOTS = ("CUDA_HOME", "CUDA_PATH", "CUDA_BIN_PATH")


def toolkit_roots(machine: Machine) -> dict[str, str]:
    """For those that the user has not set."""
    ours = _root(machine, [])
    if not ours:
        return {}
    for_cmake = cmake_root_variables(machine, [])["CUDA_PATH"]
    users = [root for name in ("CUDA_PATH", "CUDA_HOME", "CUDA_ROOT") if (root := machine.getenv(name))]
    roots = {
        "CUDA_HOME": machine.getenv("CUDA_PATH") or ours,
        "CUDA_BIN_PATH": machine.getenv("CUDA_PATH") or for_cmake,
    }
    # Meson puts CUDA_PATH above the other two, and FindCUDA above PATH, so it is safe only where all agree.
    if all(machine.identity(root) == machine.identity(ours) for root in (*users, for_cmake)):
        roots["CUDA_PATH"] = users[0] if users else ours
    hooks = {name: root for name, root in roots.items() if not machine.getenv(name)}
    return {**hooks, "CUDASHIM_EXPORTED_ROOT": hooks["CUDA_HOME"]} if "CUDA_HOME" in hooks else hooks


def cmake_root_variables(machine: Machine, prefixes: list[str]) -> dict[str, str]:
    """CMake looks for nvcc under `prefixes`, then under those of CMAKE_PREFIX_PATH, then on PATH."""
    root = _root(machine, [*prefixes, *machine.getenv("CMAKE_PREFIX_PATH").split(":")])
    return {"CUDA_HOME": _root(machine, []), "CUDA_PATH": root, "CUDA_BIN_PATH": root}


def _root(machine: Machine, prefixes: list[str]) -> str:
    nvcc = find_compiler(
        machine, "nvcc", [f"{prefix}/bin" for prefix in prefixes if prefix] + path_directories(machine)
    )
    toolkit = toolkit_of_nvcc(machine, nvcc.path) if nvcc else None
    # The slash lets our shims tell this value from the same directory exported by the user later.
    return os.path.join(toolkit.root, "") if toolkit else ""
