"""What the files of a build system say about its objects: the toolkit, the depfile flags, and how to rebuild."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import beside_its_profile
from cudashim.cuda.ambient import toolkit_of_nvcc
from cudashim.cuda.cmake_tree import configured_nvcc
from cudashim.cuda.toolkit import toolkit_at, toolkit_owning
from cudashim.system.errors import CudashimError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

# In order of authority. A generated tree has one of the first two.
BUILD_FILES = ("CMakeCache.txt", "build.ninja", "GNUmakefile", "Makefile", "makefile")
_GENERATED = BUILD_FILES[:2]
# Rules and variables come first in a build file; the rest repeats them.
_TELLING_BYTES = 4 << 20
_USER_HEADERS_ONLY = re.compile(r"(?<![\w-])-MMD?\b|-(nonsystem|user)-dependencies")
_CMAKE_TARGET = re.compile(r".*/CMakeFiles/[^/]+\.dir(?=/)")
_CMAKE_ROOT = re.compile(r'^set\(CMAKE_CUDA_COMPILER_TOOLKIT_ROOT "(.+)"\)', re.M)
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s=,'"]|-I|-isystem)(/(?:[^\s,;'"$\\]|[$\\] )+)|['"](/[^'"\n]+)['"]""", re.M)


class Build:
    """The build system whose files are in `folder`."""

    def __init__(self, machine: Machine, folder: str, file: str) -> None:
        self._machine = machine
        self.folder = folder
        self.file = file
        self._omits_system_headers: dict[str, bool] = {}

    @cached_property
    def toolkit(self) -> Toolkit | None:
        """The one that it was configured with. A Makefile proves nothing, since its variables can be overridden."""
        if self.file == "CMakeCache.txt":
            versions = sorted(self._machine.names(f"{self.folder}/CMakeFiles"), reverse=True)
            texts = (self._text(f"CMakeFiles/{name}/CMakeCUDACompiler.cmake") for name in versions if name[0].isdigit())
            roots = [toolkit_at(self._machine, root) for text in texts for root in _CMAKE_ROOT.findall(text)]
            nvcc = configured_nvcc(self._machine, self.folder)
            return (self._toolkit_of(nvcc) if nvcc else None) or next(filter(None, roots), None)
        return self._only(map(self._toolkit_of, self._nvcc_paths)) if self.file == "build.ninja" else None

    @cached_property
    def mentioned_toolkit(self) -> Toolkit | None:
        """The one whose compiler, root or headers its files name."""
        machine = self._machine
        owners = (toolkit_at(machine, path) or toolkit_owning(machine, path) for path in self.paths)
        complete = (toolkit for toolkit in owners if toolkit and machine.is_file(toolkit.nvcc))
        return self._only(map(self._toolkit_of, self._nvcc_paths)) or self._only(complete)

    def lists_system_headers(self, output: str) -> bool:
        """Whether an object's compile is known to use -MD, so that a list without system headers means it had none."""
        # CMake's Makefiles keep each target's flags in a file of its own.
        target = _CMAKE_TARGET.match(output)
        flags = f"{target[0]}/flags.make" if target else ""
        if flags not in self._omits_system_headers:
            self._omits_system_headers[flags] = bool(_USER_HEADERS_ONLY.search(self._text(flags)))
        return self._asks_for_all_headers and not self._omits_system_headers[flags]

    @cached_property
    def _asks_for_all_headers(self) -> bool:
        if _USER_HEADERS_ONLY.search(self._commands):
            return False
        return self.file == "CMakeCache.txt" or (self.file == "build.ninja" and " -MD " in self._commands)

    @cached_property
    def only_compiles(self) -> bool:
        """Under setup.py, PyTorch's ninja file makes the objects and setuptools links them."""
        return (
            self.file == "build.ninja"
            and "\nrule compile\n" in self._commands
            and "\nrule link\n" not in self._commands
        )

    def command(self, folder: str) -> list[str]:
        """What runs it, given a spelling of its folder."""
        program = {"CMakeCache.txt": ["cmake", "--build"], "build.ninja": ["ninja", "-C"]}
        return [*program.get(self.file, ["make", "-C"]), folder]

    def cleaning(self, folder: str) -> list[str]:
        """Return the command that removes its objects, given a spelling of its folder; empty if it has none."""
        if self.file in _GENERATED:
            return [*self.command(folder), "--target" if self.file == "CMakeCache.txt" else "-t", "clean"]
        return [*self.command(folder), "clean"] if re.search(r"^clean *:", self._commands, re.M) else []

    @cached_property
    def _commands(self) -> str:
        names = ("build.ninja", "CMakeFiles/rules.ninja", "compile_commands.json")
        return "\n".join(map(self._text, dict.fromkeys([self.file, *names])))

    @cached_property
    def paths(self) -> list[str]:
        found = dict.fromkeys(bare or quoted for bare, quoted in _ABSOLUTE_PATH.findall(self._commands))
        return [path.replace("$ ", " ").replace("\\ ", " ") for path in found]

    @property
    def _nvcc_paths(self) -> list[str]:
        return [path for path in self.paths if path.endswith("/nvcc")]

    def _toolkit_of(self, nvcc: str) -> Toolkit | None:
        machine = self._machine
        folder = os.path.dirname(beside_its_profile(machine, nvcc))
        if machine.is_file(f"{folder}/nvcc.profile") and (toolkit := toolkit_at(machine, f"{folder}/..")):
            return toolkit
        try:
            return toolkit_of_nvcc(machine, nvcc) if machine.is_program(nvcc) else None
        except CudashimError:
            return None

    def _only(self, toolkits: Iterable[Toolkit | None]) -> Toolkit | None:
        distinct = {self._machine.identity(toolkit.include): toolkit for toolkit in toolkits if toolkit}
        return distinct.popitem()[1] if len(distinct) == 1 else None

    def _text(self, name: str) -> str:
        return self._machine.text(os.path.join(self.folder, name), _TELLING_BYTES)


class Builds:
    """Finds the build system around a file."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._known: dict[str, Build | None] = {}

    def around(self, folder: str) -> Build | None:
        """The nearest generated tree, else the nearest Makefile: CMake writes one into every directory."""
        if folder not in self._known:
            parent = os.path.dirname(folder)
            outer = self.around(parent) if parent != folder else None
            file = next((name for name in BUILD_FILES if self._machine.is_file(f"{folder}/{name}")), None)
            generated_here = file in _GENERATED or not (outer and self._machine.is_dir(f"{folder}/CMakeFiles"))
            self._known[folder] = Build(self._machine, folder, file) if file and generated_here else outer
        return self._known[folder]
