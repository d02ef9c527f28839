"""Auditing the build trees around some directories, within bounds: the directory may be somebody's home."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.audit.build_files import BUILD_FILES, Builds
from cudashim.diagnosis.audit.tree import NINJA_LOG, Tree

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from cudashim.system.machine import Machine

_TREE_MARKERS = frozenset([*BUILD_FILES[:2], NINJA_LOG])
_PROJECT_MARKERS = frozenset([*BUILD_FILES, NINJA_LOG, "CMakeLists.txt", "meson.build", "setup.py", "pyproject.toml"])
_MAX_TREES = 16
_MAX_CHILDREN = 200
_MAX_ENTRIES = 200_000
_GLANCE = 2000


def nearby_trees(machine: Machine, compile_folders: Iterable[str] = (), named: Iterable[str] = ()) -> Iterator[Tree]:
    """Yield the trees in which compilers ran. Without such a tree, yield those that a command names, the working
    directory's build folders, and what else it holds."""
    builds = Builds(machine)
    roots, configured = [], set()
    for folder in dict.fromkeys(compile_folders):
        build = builds.around(folder)
        if build and build.file in _TREE_MARKERS:
            configured.add(build.folder)
            folder = build.folder
        roots.append(folder)
    compiled_in = set(map(machine.real, roots))
    here = machine.cwd
    if configured:  # What lies beside the trees that were built is another build's.
        roots = [root for root in roots if root in configured or not any(t.startswith(f"{root}/") for t in configured)]
    else:
        roots += [*named, *_build_folders(machine), here]

    # Side by side, two configured trees are two builds, which need not agree.
    distinct = list(dict.fromkeys(map(machine.real, roots)))[:_MAX_TREES]
    budget = _MAX_ENTRIES
    for root in distinct:
        is_build = root != machine.real(here) and "build" in os.path.basename(root).lower()
        deep = is_build or bool(machine.among(root, _PROJECT_MARKERS))
        tree = Tree(
            root,
            max(budget, 1) if deep or root in compiled_in else _GLANCE,
            apart=frozenset(distinct) if not machine.among(root, _TREE_MARKERS) else frozenset(),
        )
        budget -= tree.entries
        yield tree


def _build_folders(machine: Machine) -> Iterator[str]:
    here = machine.cwd
    in_project = bool(machine.among(here, _PROJECT_MARKERS))
    for name in sorted(machine.names(here), key=lambda name: ("build" not in name.lower(), name))[:_MAX_CHILDREN]:
        child = os.path.join(here, name)
        generated = any(machine.is_file(f"{child}/{marker}") for marker in _TREE_MARKERS)
        if machine.is_dir(child) and ("build" in name.lower() or (in_project and generated)):
            yield child
