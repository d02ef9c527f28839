"""A glance at the project that is being built. The directory may be huge, so every look is bounded."""

from __future__ import annotations

import itertools
import os
import re
from typing import TYPE_CHECKING

from cudashim.compilers.names import LANGUAGE_OF_SUFFIX
from cudashim.cuda.cmake_tree import CACHE_FILE, cmake_cache
from cudashim.cuda.environments import PROJECT_FILES

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.failure.build import Build
    from cudashim.system.machine import Machine

BUILD_FILES = ("setup.py", "pyproject.toml", "CMakeLists.txt", "Makefile", "makefile", "meson.build", "configure.ac")
_MAX_DIRECTORIES = 300
_MAX_BYTES = 1 << 20
# What a default build does not compile.
_ASIDE = re.compile(r"[._].*|build.*|(example|sample|test|bench|benchmark|doc)s?|third.?party|extern(al)?|v?env", re.I)
# Where pip and uv unpack a package that they fetched.
_UNPACKED = re.compile(r"/(pip-[\w-]+-[^/]+|(sdists|git)-v\d+)/")


def roots_of(build: Build) -> list[str]:
    """Return the directories of the projects that a command builds; none if it fetches them."""
    machine = build.machine
    named = [word.partition("[")[0] for word in (*build.argv[1:], *build.values("-S", "-C", "--directory"))]
    folders = [os.path.dirname(word) or "." if word.endswith("setup.py") else word for word in named if word]
    found = [root for folder in folders if machine.is_dir(folder) and (root := _source_of(machine, folder))]
    fetches = build.installs and not {"install", "wheel", "add"}.isdisjoint(build.argv)
    return found or ([] if fetches else [_source_of(machine, ".") or machine.cwd])


def root_above(machine: Machine, source: str) -> str:
    """Return the nearest directory above a source that has a build file, or else the source's own."""
    folder = os.path.dirname(machine.tidy(source))
    return next((one for one in machine.ancestors(folder) if machine.among(one, PROJECT_FILES - {".git"})), folder)


def build_text(machine: Machine, root: str) -> str:
    return "\n".join(machine.text(f"{root}/{name}", _MAX_BYTES) for name in BUILD_FILES)


def sources_in(root: str) -> Iterator[str]:
    for folder, folders, names in itertools.islice(os.walk(root), _MAX_DIRECTORIES):
        folders[:] = sorted(name for name in folders if not _ASIDE.fullmatch(name))
        for name in sorted(names):
            suffix = os.path.splitext(name)[1][1:]
            if suffix in LANGUAGE_OF_SUFFIX and not suffix.lower().startswith("h"):
                yield f"{folder}/{name}"


def is_unpacked(path: str) -> bool:
    """Tell whether a file is an installer's passing copy, which there is no use in editing."""
    return bool(_UNPACKED.search(f"{path}/"))


def _source_of(machine: Machine, folder: str) -> str:
    if machine.is_file(f"{folder}/{CACHE_FILE}"):
        return cmake_cache(machine, machine.tidy(folder)).get("CMAKE_HOME_DIRECTORY", "")
    return machine.tidy(folder) if machine.among(folder, frozenset(BUILD_FILES)) else ""
