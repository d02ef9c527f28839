"""The variables by which builds find a toolchain: whether they agree on one, and setting them so that they do."""

from __future__ import annotations

import os
import shlex

from cudashim.compilers.facts import nvcc_facts
from cudashim.compilers.lookup import compiler_in, find_compiler, path_directories, variable_words, which
from cudashim.compilers.names import is_compiler
from cudashim.cuda.ambient import ROOT_VARIABLES
from cudashim.cuda.environments import INCLUDE_VARIABLES
from cudashim.cuda.toolkit import RUNTIME_HEADER, Toolkit, toolkit_at
from cudashim.provision.host_choice import HOST_OPTION, NVCC_FLAG_VARIABLES, Host
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

Settings = dict[str, "str | None"]

# Read by PyTorch and Make; CuPy and Meson; PyCUDA; CMake's FindCUDAToolkit; and the last two by its FindCUDA.
_ROOTS = (*ROOT_VARIABLES, "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDA_BIN_PATH")
_COMPILERS = ("CUDACXX", "NVCC")
# Each of these would outrank the others, and none is needed beside them.
_OVERRIDING_ROOTS = ("CUDASHIM_TOOLKIT", "CUDA_TOOLKIT_ROOT")
_OVERRIDING_COMPILERS = ("PYTORCH_NVCC", "CUDA_NVCC_EXECUTABLE", "CMAKE_CUDA_COMPILER")


def disagreement(machine: Machine, toolkit: Toolkit, for_torch: bool) -> str:
    """Return why some build in this shell would not come to a toolkit; empty if every build would."""

    def is_it(root: str) -> bool:
        found = toolkit_at(machine, root)
        return found is not None and machine.identity(found.root) == machine.identity(toolkit.root)

    def runs_it(nvcc: str) -> bool:
        return bool(nvcc) and is_it(nvcc_facts(machine, nvcc, []).root)

    for name in (*_ROOTS, *_OVERRIDING_ROOTS):
        if (value := machine.getenv(name)) and not is_it(value.removesuffix("/bin") if "BIN" in name else value):
            return f"${name} was {value}"
    for name in (*_COMPILERS, *_OVERRIDING_COMPILERS):
        if (value := machine.getenv(name)) and not runs_it(compiler_in(machine, name)):
            return f"${name} was {value}"
    first = find_compiler(machine, "nvcc")
    if not first or not runs_it(first.path):
        return f"the nvcc on PATH was {first.path}" if first else "no nvcc was on PATH"
    guess = os.path.dirname(os.path.dirname(first.path))
    if for_torch and not any(map(machine.getenv, ROOT_VARIABLES)) and not is_it(guess):
        return f"PyTorch would have taken {guess} for the toolkit"
    if not machine.getenv("CUDACXX"):
        # CMake looks beside the C++ compiler and under its prefixes before it looks on PATH.
        cxx = find_compiler(machine, compiler_in(machine, "CXX") or "c++")
        folders = [os.path.dirname(cxx.path)] if cxx else []
        folders += [f"{prefix}/bin" for prefix in machine.getenv("CMAKE_PREFIX_PATH").split(":") if prefix]
        if (preferred := find_compiler(machine, "nvcc", folders)) and not runs_it(preferred.path):
            return f"CMake would have taken {preferred.path}"
    return ""


def toolkit_settings(machine: Machine, root: str) -> Settings:
    roots = [*_ROOTS, *filter(machine.getenv, _OVERRIDING_ROOTS)]
    compilers = [*_COMPILERS, *filter(machine.getenv, _OVERRIDING_COMPILERS)]
    settings: Settings = {**dict.fromkeys(roots, root), "PATH": path_with(machine, [f"{root}/bin"], [])}
    settings.update({name: _with_compiler(machine, name, f"{root}/bin/nvcc") for name in compilers})
    # A module puts its toolkit on these. It stays, for whatever else was installed there, but behind ours.
    includes = [f"{root}/include", *filter(machine.is_dir, [f"{root}/include/cccl"])]
    searches = [(name, RUNTIME_HEADER, includes) for name in INCLUDE_VARIABLES]
    for name, sign, ours in [*searches, ("LIBRARY_PATH", "libcudart.so", [f"{root}/lib64"])]:
        folders = machine.getenv(name).split(":")
        at = next((at for at, folder in enumerate(folders) if folder and machine.is_file(f"{folder}/{sign}")), None)
        if at is not None and machine.identity(folders[at]) != machine.identity(ours[0]):
            settings[name] = ":".join([*folders[:at], *ours, *folders[at:]])
    return settings


def host_settings(machine: Machine, host: Host, kept: list[str]) -> Settings:
    """Return the variables that name a host compiler, less those that are `kept` as they are."""
    named = {"CC": host.cc, "CXX": host.cxx}
    settings: Settings = {name: _with_compiler(machine, name, path) for name, path in named.items() if name not in kept}
    settings.update(dict.fromkeys(["CUDAHOSTCXX", "NVCC_CCBIN"], host.cxx))
    # conda's activation names its own compiler in these.
    for name in NVCC_FLAG_VARIABLES:
        if HOST_OPTION.search(machine.getenv(name)):
            settings[name] = HOST_OPTION.sub("", machine.getenv(name)).strip() or None
    return settings


def path_with(machine: Machine, first: list[str], last: list[str]) -> str:
    for folder in (*first, *last):
        if ":" in folder:
            raise UsageError(f"{folder} cannot go on PATH, as it has a colon")
    return ":".join([*first, *path_directories(machine), *last])


def _with_compiler(machine: Machine, variable: str, path: str) -> str:
    """Return a variable's value with another compiler in it. A launcher before it and flags after it stay."""
    words = [] if machine.is_program(machine.getenv(variable)) else variable_words(machine, variable)
    at = next((at for at, word in enumerate(words) if is_compiler(word)), None)
    # Words such as "/opt/my tools/nvcc", of a program that is gone, are no launcher.
    if at is None or len(words) == 1 or (at and not machine.is_program(which(machine, words[0]) or "")):
        return path
    return shlex.join([*words[:at], path, *words[at + 1 :]])
