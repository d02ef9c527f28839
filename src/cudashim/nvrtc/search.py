"""The search path: from the name in an #include to a file."""

from __future__ import annotations

import os

from cudashim.compilers import source_text as text
from cudashim.cuda.names import CCCL
from cudashim.nvrtc.edits import edited
from cudashim.nvrtc.folders import Folder, cccl_release
from cudashim.nvrtc.has_include import HasInclude
from cudashim.nvrtc.header import Header
from cudashim.system.machine import Machine


class SearchPath:
    """Finds the file that an #include names, and reads each file only once."""

    def __init__(self, machine: Machine, folders: list[Folder], source: str) -> None:
        self._machine = machine
        self.folders = folders
        self.headers: list[Header] = []
        self._by_identity: dict[object, Header] = {}
        self.has_include = HasInclude(self._locate)
        self.cccl_version = cccl_release(folders)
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
            if folder.shows(label) and self._machine.is_file(path := os.path.join(folder.path, relative)):
                is_vendored = folder.cccl and label.split("/")[0] in CCCL
                return path, label, index, bool(is_vendored) or not folder.is_own
        return None

    def _load(self, path: str, label: str, folder_index: int, is_library: bool) -> Header:
        identity = self._machine.identity(path)
        if identity not in self._by_identity:
            content = edited(text.read(path), label, self.cccl_version) if is_library else text.read(path)
            self._by_identity[identity] = Header(len(self.headers), path, label, content, folder_index, is_library)
            self.headers.append(self._by_identity[identity])
            if not is_library:
                self.has_include.learn(self.headers[-1])
        return self._by_identity[identity]
