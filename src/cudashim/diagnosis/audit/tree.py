"""Finding the objects and the dependency data under a directory."""

from __future__ import annotations

import os
import re
from collections import deque

from cudashim.cuda.cmake_tree import cmake_cache, cmake_root
from cudashim.cuda.environments import PROJECT_FILES
from cudashim.diagnosis.audit import depfiles, precompiled
from cudashim.system.machine import Machine

NINJA_LOG = ".ninja_deps"
# What build systems compile to test a compiler, and what nobody built here.
_PASSED_OVER = re.compile(r"CompilerId\w*|CMakeTmp|CMakeScratch|meson-private|\.git|\.hg|node_modules|__pycache__")
_ENVIRONMENT_MARKERS = frozenset(["conda-meta", "pyvenv.cfg"])
# Device links and other languages include no CUDA header.
_NOT_FROM_C = re.compile(r"(dlink|device_link|intermediate_link|\.(s|asm|[fF](\d\d)?|rcgu|rs|swift|ispc))\.o(bj)?$")
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
_ENTRIES_BEHIND_A_LINK = 20_000


class Tree:
    """The files of interest under `root`, nearest first."""

    def __init__(self, root: str, budget: int | None = None, apart: frozenset[str] = frozenset()) -> None:
        """Stops after `budget` entries, and stays out of the directories `apart`."""
        self.root = root
        self.ninja_logs: list[str] = []
        self.depfiles: list[str] = []
        self.precompiled: list[str] = []
        self.objects: list[str] = []
        self.archives: list[str] = []
        # The names of the C, C++ and CUDA sources, less their suffixes.
        self.stems: set[str] = set()
        self.unreadable: list[str] = []
        # Links to directories. They are not followed: they often lead to sources, a toolkit or another build.
        self.links: list[str] = []
        self.entries = 0
        self.bounded = budget is not None
        pending = deque([root])
        while pending and (budget is None or self.entries < budget):
            folder = pending.popleft()
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError:
                self.unreadable.append(folder)
                continue
            self.entries += len(entries)
            if folder == root or _ENVIRONMENT_MARKERS.isdisjoint(entry.name for entry in entries):
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        self._sort(entry)
                    elif not _PASSED_OVER.fullmatch(entry.name) and entry.path not in apart:
                        pending.append(entry.path)

    def _sort(self, entry: os.DirEntry[str]) -> None:
        name = entry.name
        if entry.is_symlink() and os.path.isdir(entry.path) and not _PASSED_OVER.fullmatch(name):
            self.links.append(entry.path)
        if name == NINJA_LOG:
            kind = self.ninja_logs
        elif name.endswith(depfiles.SUFFIXES):
            kind = self.depfiles
        elif name.endswith(precompiled.SUFFIXES) or os.path.dirname(entry.path).endswith(".gch"):
            kind = self.precompiled
        elif (name.endswith(".o") or (name.endswith(".obj") and _is_binary(entry.path))) and not _NOT_FROM_C.search(
            name
        ):
            kind = self.objects
        elif name.endswith(".a"):
            kind = self.archives
        else:
            self.stems.update([name.partition(".")[0]] if name.endswith(_SOURCE_SUFFIXES) else [])
            return
        if entry.is_file():
            kind.append(entry.path)


def source_stems(machine: Machine, folders: list[str]) -> set[str] | None:
    """Return the names of the sources of the projects around some folders; None if there are too many to look at."""
    homes = [
        cmake_cache(machine, cmake_root(Machine({}, folder, machine))).get("CMAKE_HOME_DIRECTORY") for folder in folders
    ]
    above = [path for folder in folders for path in machine.ancestors(folder) if machine.among(path, PROJECT_FILES)]
    roots = sorted({*folders, *above, *filter(None, homes)})
    trees = [
        Tree(root, _ENTRIES_BEHIND_A_LINK) for root in roots if not root.startswith(tuple(f"{one}/" for one in roots))
    ]
    return (
        None
        if any(tree.entries >= _ENTRIES_BEHIND_A_LINK for tree in trees)
        else set().union(*(tree.stems for tree in trees))
    )


def objects_behind(link: str) -> list[str]:
    """Those that a bounded look finds."""
    is_environment = any(os.path.exists(f"{link}/{marker}") for marker in _ENVIRONMENT_MARKERS)
    return [] if is_environment else Tree(link, _ENTRIES_BEHIND_A_LINK).objects


def _is_binary(path: str) -> bool:
    """Wavefront's meshes, which are text, are called .obj too."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return b"\0" in file.read(64)
