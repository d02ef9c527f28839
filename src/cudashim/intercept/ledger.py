"""The objects of which `run` knows the CUDA headers, so that no depfile has to prove it again.

Each directory of objects has one file here, with the user's data, so that build trees gain nothing.
"""

from __future__ import annotations

import json
import os
from typing import Any, Literal

from cudashim.system.artifacts import data_directory, digest
from cudashim.system.cache import listing
from cudashim.system.machine import Machine
from cudashim.system.private import make_own_directory, write_atomically

# `run` saw it built: as it was asked, with its headers reordered, or on a stray CCCL that it needs. Or `run` has no
# need to ask: the object's dependency data is clean, it appeared during a build, or it is prebuilt.
Standing = Literal["built", "reordered", "stray", "cleared"]
_CHECKED_AT_ONCE = 20


class Ledger:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._root = f"{data_directory(machine)}/objects"
        self._refusal_file = f"{self._root}/{digest(machine.real(machine.cwd))}.refusal.json"
        self._folders: dict[str, dict[str, list[object]]] = {}
        self._changed: set[str] = set()

    def standing(self, path: str) -> Standing | None:
        """Return what is known of a file as it is now. Writing it again ends that."""
        entry = self._entries(path).get(os.path.basename(path))
        return entry[0] if entry and entry[1:] == _state(path) else None  # type: ignore[return-value]

    def was_built(self, path: str) -> bool:
        return self.standing(path) in ("built", "reordered", "stray")

    def note(self, path: str, standing: Standing) -> None:
        if state := _state(path):
            self._entries(path)[os.path.basename(path)] = [standing, *state]
            self._changed.add(self._machine.real(os.path.dirname(path)))

    def refusal(self) -> tuple[list[str], list[str]]:
        """Return the objects over which `run` last failed a build here, and those that a clean would remove."""
        stored = _read(self._refusal_file)
        return stored.get("suspects", []), stored.get("witnesses", [])

    def refuse(self, suspects: list[str], witnesses: list[str]) -> None:
        """Keep a refusal standing, as the next build may have nothing left to link. No suspects lifts it."""
        if suspects:
            make_own_directory(self._root)
            refusal = {"folder": self._machine.cwd, "suspects": suspects, "witnesses": witnesses}
            write_atomically(self._refusal_file, json.dumps(refusal).encode(), 0o600)
        elif os.path.exists(self._refusal_file):
            os.unlink(self._refusal_file)

    def save(self) -> None:
        """A failure only means that some objects will have to be proved, or built, again."""
        try:
            for folder in self._changed:
                make_own_directory(self._root)
                present = set(listing(folder))
                entries = {name: entry for name, entry in self._folders[folder].items() if name in present}
                write_atomically(self._file(folder), json.dumps({"folder": folder, "objects": entries}).encode(), 0o600)
            # A few files are checked each time, so that those of deleted trees do not pile up.
            for name in sorted(listing(self._root), key=lambda _: os.urandom(2))[
                : _CHECKED_AT_ONCE * bool(self._changed)
            ]:
                if not os.path.isdir(_read(f"{self._root}/{name}").get("folder", "/")):
                    os.unlink(f"{self._root}/{name}")
        except OSError:
            pass
        self._changed.clear()

    def _entries(self, path: str) -> dict[str, list[object]]:
        folder = self._machine.real(os.path.dirname(path))
        if folder not in self._folders:
            self._folders[folder] = _read(self._file(folder)).get("objects", {})
        return self._folders[folder]

    def _file(self, folder: str) -> str:
        return f"{self._root}/{digest(folder)}.json"


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def _state(path: str) -> list[object]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]
