"""Telling, by what is around it, whether a directory belongs to a conda env, a virtualenv or a wheel."""

from __future__ import annotations

import os

from cudashim.store.cache import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

PROJECT_FILES = frozenset([".git", "CMakeLists.txt", "Makefile", "meson.build", "pyproject.toml", "setup.py"])
_PREFIX_MARKERS = frozenset(["conda-meta", "pyvenv.cfg"])


def environment_prefix(machine: Machine, folder: str) -> str | None:
    """The prefix for which `folder` is `include`, `include/cccl` or those under `targets/<arch>`."""
    for path in _spellings(machine, folder):
        parts = path.removesuffix("/cccl").split("/")
        if parts.pop() == "include":
            for prefix in (parts, parts[:-2]) if parts[-2:-1] == ["targets"] else (parts,):
                found = machine.among("/".join(prefix) or "/", _PREFIX_MARKERS | PROJECT_FILES)
                # After `python -m venv .`, the `include` is still the project's.
                if "conda-meta" in found or found == {"pyvenv.cfg"}:
                    return "/".join(prefix)
    return None


def wheel_package(machine: Machine, folder: str) -> str | None:
    """The top directory of the installed Python package that holds `folder`."""
    for path in _spellings(machine, folder):
        for package in machine.ancestors(path):
            site = os.path.dirname(package)
            if os.path.basename(site) in ("site-packages", "dist-packages") or owning_wheel(site, path + "/"):
                return package
    return None


def owning_wheel(site: str, path: str) -> str | None:
    """The .dist-info directory in `site` whose RECORD lists something that starts with `path`."""
    entry = b"\n" + os.fsencode(path[len(site) :].lstrip("/"))
    for name in sorted(name for name in listing(site) if name.endswith(".dist-info")):
        try:
            with open(f"{site}/{name}/RECORD", "rb") as record:
                if entry in b"\n" + record.read():
                    return name
        except OSError:
            continue
    return None


def in_environment(machine: Machine, folder: str) -> bool:
    return environment_prefix(machine, folder) is not None or wheel_package(machine, folder) is not None


def _spellings(machine: Machine, folder: str) -> list[str]:
    """As written and with links resolved: either a link or its target may be what is in the environment."""
    paths = [os.path.normpath(machine.absolute(folder))]
    while os.path.islink(paths[-1]) and machine.is_dir(paths[-1]):
        parent, name = os.path.split(os.path.join(os.path.dirname(paths[-1]), os.readlink(paths[-1]).rstrip("/")))
        paths.append(os.path.normpath(os.path.join(machine.real(parent), name)))
    return list(dict.fromkeys([*paths, machine.real(folder)]))
