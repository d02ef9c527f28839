"""Telling, by what is around it, whether a directory belongs to a conda env, a virtualenv, a module or a wheel."""

from __future__ import annotations

import os

from cudashim.compilers.lookup import which
from cudashim.cuda.cmake_tree import cmake_cache, cmake_root
from cudashim.cuda.wheels import package_holding, sites_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.system.machine import Machine

PROJECT_FILES = frozenset([".git", "CMakeLists.txt", "Makefile", "meson.build", "pyproject.toml", "setup.py"])
_PREFIX_MARKERS = frozenset(["conda-meta", "pyvenv.cfg"])
_MODULE_MARKERS = frozenset([".spack", "easybuild"])
INCLUDE_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")


def environment_prefix(machine: Machine, folder: str) -> str | None:
    """Return the conda env or virtualenv of which `folder` is an include directory."""
    for prefix in _prefixes(machine, folder):
        found = machine.among(prefix, _PREFIX_MARKERS | PROJECT_FILES)
        # After `python -m venv .`, the `include` is still the project's.
        if "conda-meta" in found or found == {"pyvenv.cfg"}:
            return prefix
    return None


def comes_with_a_module(machine: Machine, folder: str) -> bool:
    """Tell whether a directory is searched because a package is loaded, as EasyBuild's and Spack's modules do it."""
    listed = (path for name in INCLUDE_VARIABLES for path in machine.getenv(name).split(":") if path)
    if machine.identity(folder) in map(machine.identity, listed):
        return True
    prefixes = list(_prefixes(machine, folder))
    if not prefixes:
        return False
    named = machine.getenv("CMAKE_PREFIX_PATH").split(":")
    named += cmake_cache(machine, cmake_root(machine)).get("CMAKE_PREFIX_PATH", "").replace(":", ";").split(";")
    searched = {machine.identity(path) for path in named if path}
    return any(machine.identity(prefix) in searched or machine.among(prefix, _MODULE_MARKERS) for prefix in prefixes)


def wheel_package(machine: Machine, folder: str) -> str | None:
    """Return the top directory of the installed Python package that holds `folder`."""
    return next(filter(None, (package_holding(machine, path) for path in _spellings(machine, folder))), None)


def in_environment(machine: Machine, folder: str) -> bool:
    return environment_prefix(machine, folder) is not None or wheel_package(machine, folder) is not None


def active_environments(machine: Machine) -> list[str]:
    """Return the prefixes of the active environments, and of those that CMake is told to search."""
    python = active_python(machine)
    candidates = [python and os.path.dirname(os.path.dirname(python)), *machine.getenv("CMAKE_PREFIX_PATH").split(":")]
    prefixes = [machine.getenv("VIRTUAL_ENV"), machine.getenv("CONDA_PREFIX")]
    prefixes += [prefix for prefix in candidates if prefix and environment_prefix(machine, f"{prefix}/include")]
    existing = [prefix for prefix in prefixes if prefix and machine.is_dir(prefix)]
    return list({machine.identity(prefix): machine.tidy(prefix) for prefix in existing}.values())


def active_python(machine: Machine) -> str | None:
    return which(machine, "python") or which(machine, "python3")


def active_sites(machine: Machine) -> list[str]:
    """Return the directories in which this shell's Python finds packages, as far as can be told without running it."""
    sites = [machine.absolute(path) for path in machine.getenv("PYTHONPATH").split(":") if path]
    prefixes = active_environments(machine)
    if not prefixes and (python := active_python(machine)):
        prefix = os.path.dirname(os.path.dirname(python))
        prefixes = [f"{machine.getenv('HOME')}/.local", f"{prefix}/local", prefix]
    return sites + [site for prefix in prefixes for site in sites_of(machine, prefix)]


def _prefixes(machine: Machine, folder: str) -> Iterator[str]:
    """Yield the prefixes for which `folder` is `include`, `include/cccl`, or one of those under `targets/<arch>`."""
    for path in _spellings(machine, folder):
        parts = path.removesuffix("/cccl").split("/")
        if parts.pop() == "include":
            for prefix in (parts, parts[:-2]) if parts[-2:-1] == ["targets"] else (parts,):
                yield "/".join(prefix) or "/"


def _spellings(machine: Machine, folder: str) -> list[str]:
    """Return a path as written and after each link, since either a link or its target may be in an environment."""
    paths = [os.path.normpath(machine.absolute(folder))]
    while machine.is_dir(paths[-1]) and (target := machine.link(paths[-1])):
        parent, name = os.path.split(os.path.join(os.path.dirname(paths[-1]), target.rstrip("/")))
        paths.append(os.path.normpath(os.path.join(machine.real(parent), name)))
    return list(dict.fromkeys([*paths, machine.real(folder)]))
