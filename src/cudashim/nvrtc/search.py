"""The search path: from the name in an #include to a file."""

from __future__ import annotations

import os
from typing import NamedTuple

from cudashim.compilers import source_text as text
from cudashim.cuda.environments import environment_prefix
from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import cccl_version
from cudashim.nvrtc.edits import edited, edited_copies
from cudashim.nvrtc.header import Header
from cudashim.nvrtc.installation import Installation
from cudashim.nvrtc.probes import Probes
from cudashim.plan.groups import is_chosen_cccl
from cudashim.system.machine import Machine

_STAND_INS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")


class Folder(NamedTuple):
    path: str
    is_own: bool
    """Named with -I."""


def search_folders(machine: Machine, named: list[str], installation: Installation) -> list[Folder]:
    """The user's directories and the toolkit's, with the stand-ins where they belong."""
    toolkits = set(map(machine.identity, installation.includes))
    own = [machine.absolute(folder) for folder in named if machine.identity(folder) not in toolkits]
    # As for the launcher, an environment's stray CUDA headers must not shadow the toolkit's.
    last = [
        folder
        for folder in own
        if environment_prefix(machine, folder) and not is_chosen_cccl(machine, folder, installation.toolkit)
    ]
    return [
        Folder(f"{_STAND_INS}/overrides", False),
        *(Folder(folder, True) for folder in own if folder not in last),
        # Before the toolkit, which Debian keeps in /usr/include with the host's C library.
        Folder(f"{_STAND_INS}/standard", False),
        *(Folder(folder, False) for folder in installation.includes),
        *(Folder(folder, True) for folder in last),
    ]


def include_options(machine: Machine, folders: list[Folder]) -> list[str]:
    """The options with which NVRTC itself finds what a bundle would hold."""
    paths = [folder.path for folder in folders]
    position, version = _first_cccl(machine, folders)
    if version:
        paths.insert(position, edited_copies(machine, paths[position], version))
    return [f"-I{path}" for path in paths]


def _first_cccl(machine: Machine, folders: list[Folder]) -> tuple[int, tuple[int, ...]]:
    versions = enumerate(cccl_version(machine, folder.path) for folder in folders)
    return next(((position, version) for position, version in versions if version), (0, ()))


class SearchPath:
    """Reads each file once."""

    def __init__(self, machine: Machine, folders: list[Folder], source: str) -> None:
        self._machine = machine
        self.folders = folders
        self.headers: list[Header] = []
        self._by_identity: dict[object, Header] = {}
        self.probes = Probes(self._locate)
        self._cccl_index, self.cccl_version = _first_cccl(machine, folders)
        self.source = self._load(machine.absolute(source), os.path.basename(source), -1, is_library=False)

    def find(self, name: str, includer: Header, keyword: str = "include") -> Header | None:
        place = self._locate(name, includer, keyword)
        return self._load(*place) if place else None

    def _locate(self, name: str, includer: Header, keyword: str) -> tuple[str, str, int, bool] | None:
        relative = name[1:-1]
        label = os.path.basename(relative) if os.path.isabs(relative) else os.path.normpath(relative)
        beside = os.path.join(os.path.dirname(includer.path), relative)
        if name.startswith('"') and keyword == "include" and self._machine.is_file(beside):
            label = os.path.normpath(os.path.join(os.path.dirname(includer.label), label))
            return beside, label, includer.folder_index, includer.is_library
        first = includer.folder_index + 1 if keyword == "include_next" else 0
        for index, folder in enumerate(self.folders[first:], first):
            if self._machine.is_file(path := os.path.join(folder.path, relative)):
                is_vendored = self.cccl_version and index == self._cccl_index and label.split("/")[0] in CCCL
                return path, label, index, bool(is_vendored) or not folder.is_own
        return None

    def _load(self, path: str, label: str, folder_index: int, is_library: bool) -> Header:
        identity = self._machine.identity(path)
        if identity not in self._by_identity:
            content = edited(text.read(path), label, self.cccl_version) if is_library else text.read(path)
            self._by_identity[identity] = Header(len(self.headers), path, label, content, folder_index, is_library)
            self.headers.append(self._by_identity[identity])
            if not is_library:
                self.probes.learn(self.headers[-1])
        return self._by_identity[identity]
