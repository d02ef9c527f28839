"""The environments, toolkits and compilers that a shell leads to."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.checks.other_compilers import versioned
from cudashim.parse.words import UnparsableError, shell_words
from cudashim.search.environments import environment_prefix
from cudashim.toolchain.ambient import DEFAULT_ROOT, ROOT_VARIABLES, configured_toolkit
from cudashim.toolchain.facts import nvcc_facts
from cudashim.toolchain.lookup import family_of_name, find_compiler, path_directories, which
from cudashim.toolchain.toolkit import toolkit_at

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolkit import Toolkit

ON_PATH = "PATH"


class Installation(NamedTuple):
    root: str
    # None if the runtime's headers are missing.
    toolkit: Toolkit | None
    # As a build would call it; empty if there is none.
    nvcc: str
    found_by: list[str]
    # Whether the shell tells builds to use it, or it is only lying there.
    named: bool


def variable_words(machine: Machine, name: str) -> list[str]:
    try:
        return shell_words(machine.getenv(name))
    except UnparsableError:
        return []


def compiler_in(machine: Machine, variable: str) -> str:
    """The compiler that a variable such as CXX names, behind any launcher; empty if none."""
    value = machine.getenv(variable)
    words = [value] if value and machine.is_program(value) else variable_words(machine, variable)
    found = next((find_compiler(machine, word) for word in words if family_of_name(word)), None)
    return found.path if found else ""


def environments(machine: Machine) -> list[str]:
    """The active ones, and those that CMake is told to search."""
    python = which(machine, "python") or which(machine, "python3")
    candidates = [*machine.getenv("CMAKE_PREFIX_PATH").split(":"), python and os.path.dirname(os.path.dirname(python))]
    prefixes = [machine.getenv("VIRTUAL_ENV"), machine.getenv("CONDA_PREFIX")]
    prefixes += [prefix for prefix in candidates if prefix and environment_prefix(machine, f"{prefix}/include")]
    distinct = {
        machine.identity(prefix): machine.tidy(prefix) for prefix in prefixes if prefix and machine.is_dir(prefix)
    }
    return list(distinct.values())


def wheel_folders(machine: Machine) -> list[str]:
    """The directories under `nvidia` in the environments' site-packages and on PYTHONPATH."""
    sites = [
        f"{prefix}/lib/{name}/site-packages"
        for prefix in environments(machine)
        for name in sorted(machine.names(f"{prefix}/lib"), reverse=True)
        if name.startswith("python")
    ]
    sites += filter(None, machine.getenv("PYTHONPATH").split(":"))
    folders = [f"{site}/nvidia/{name}" for site in sites for name in sorted(machine.names(f"{site}/nvidia"))]
    return list({machine.identity(folder): folder for folder in folders if machine.is_dir(folder)}.values())


def installations(machine: Machine) -> list[Installation]:
    """The one that `nvcc` runs first."""
    found: dict[object, Installation] = {}
    for root, nvcc, how, named in _sightings(machine):
        toolkit = toolkit_at(machine, root)
        root = toolkit.root if toolkit else machine.tidy(root)
        nvcc = nvcc or (f"{root}/bin/nvcc" if machine.is_program(f"{root}/bin/nvcc") else "")
        if nvcc or (toolkit and named):
            known = found.setdefault(machine.identity(root), Installation(root, toolkit, nvcc, [], named))
            if how not in known.found_by and (named or not known.found_by):
                known.found_by.append(how)
    return list(found.values())


def host_compilers(machine: Machine) -> dict[str, list[str]]:
    """Path -> how a build comes to it."""
    sightings = [(compiler_in(machine, name), f"${name}") for name in ("CUDACXX", "CUDAHOSTCXX", "CXX")]
    for name in ("c++", "g++", "clang++"):
        compiler = find_compiler(machine, name)
        sightings += [(compiler.path, name)] if compiler else []
    sightings += [
        (path, os.path.basename(path)) for name in ("g++", "clang++") for path in versioned(machine, name).values()
    ]
    found: dict[object, tuple[str, list[str]]] = {}
    for path, how in sightings:
        if path and family_of_name(path) != "nvcc":
            found.setdefault(machine.identity(path), (path, []))[1].append(how)
    return dict(found.values())


def _sightings(machine: Machine) -> Iterator[tuple[str, str, str, bool]]:
    """(root, nvcc if known, how it was found, whether builds are told to use it)"""
    first = find_compiler(machine, "nvcc")
    for nvcc, how in ((first.path if first else "", ON_PATH), (compiler_in(machine, "CUDACXX"), "$CUDACXX")):
        if family_of_name(nvcc) == "nvcc":
            yield nvcc_facts(machine, nvcc, []).root, nvcc, how, True
    if toolkit := configured_toolkit(machine):
        yield toolkit.root, "", "$CUDASHIM_TOOLKIT", True
    yield from ((root, "", f"${name}", True) for name in ROOT_VARIABLES if (root := machine.getenv(name)))
    yield from ((prefix, "", "environment", False) for prefix in environments(machine))
    yield from ((folder, "", "wheel", False) for folder in wheel_folders(machine))
    for folder in path_directories(machine):
        if machine.is_file(f"{folder}/nvcc.profile"):
            yield f"{folder}/..", "", "later on PATH", False
    for parent in (os.path.dirname(DEFAULT_ROOT), "/opt"):
        yield from (
            (f"{parent}/{name}", "", "installed", False)
            for name in sorted(machine.names(parent))
            if name.startswith("cuda")
        )
