"""The one way that planning looks at files and variables.

Every look is recorded, so a cached result is valid exactly as long as each look would see the same.
"""

from __future__ import annotations

import os
import stat
import sys

from cudashim.system import cache
from cudashim.system.errors import WouldWaitError
from cudashim.system.installation import PACKAGE
from cudashim.system.looks import NO_NAMES, Looks, Snapshot
from cudashim.system.saving import save

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    T = TypeVar("T")


class Machine:
    """An environment, a working directory and the files they reach."""

    def __init__(self, environ: dict[str, str], cwd: str, sharing: Machine | None = None) -> None:
        """`sharing` lends the answers of another Machine, for planning many commands in one process."""
        self.environ = environ
        self.cwd = cwd
        # Whether it answers for another process, while others wait their turn.
        self.hurried: bool = sharing.hurried if sharing else False
        # Whether its plan is only run, so that facts which only a report would show can go unlooked at.
        self.only_launches = False
        self._looks: Looks = Looks(sharing._looks.snapshot if sharing else Snapshot())
        self._results: dict[str, tuple[Any, Looks]] = sharing._results if sharing else {}

    def getenv(self, name: str) -> str:
        value = self._looks.variables[name] = cache.value_of(name, self.environ)
        return value or ""

    def switched_on(self, name: str) -> bool:
        return self.getenv(name).lower() not in ("", "0", "false", "no", "off")

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.cwd}/{path}"

    def real(self, path: str) -> str:
        path = self.absolute(path)
        self._look(path, NO_NAMES)
        return self._looks.snapshot.real_path(path)

    def tidy(self, path: str) -> str:
        """Return an absolute path without `..` that is still the same file."""
        plain = os.path.normpath(self.absolute(path))
        return plain if self.identity(plain) == self.identity(path) else self.real(path)

    def identity(self, path: str) -> tuple[int, int] | None:
        """Return a value that is equal for all names of one file; None if there is no such file."""
        stamp = self._look(path, NO_NAMES)
        return stamp[:2] if stamp else None

    def is_dir(self, path: str) -> bool:
        stamp = self._look(path, NO_NAMES)
        return stamp is not None and stat.S_ISDIR(stamp[2])

    def is_file(self, path: str) -> bool:
        stamp = self._look(path, NO_NAMES)
        return stamp is not None and stat.S_ISREG(stamp[2])

    def is_program(self, path: str) -> bool:
        return self.is_file(path) and os.access(self.absolute(path), os.X_OK)

    def link(self, path: str) -> str:
        """Return a symlink's target as it is written; empty for any other path."""
        path = self.absolute(path)
        stamp = self._looks.at(cache.LINK + path, NO_NAMES)
        if stamp is None or not stat.S_ISLNK(stamp[2]):
            return ""
        self._looks.at(cache.LINK + path, None)
        return os.readlink(path)

    def owners(self, path: str) -> set[int]:
        """Return who owns a file and, if it is a symlink, who owns the link. Empty if neither exists."""
        path = self.absolute(path)
        exists = [self._looks.at(cache.LINK + path, None)]
        exists.append(exists[0] and self._look(path, None))
        return {status(path).st_uid for status, found in zip((os.lstat, os.stat), exists) if found}

    def watch(self, path: str) -> None:
        """Depend on every change to a path."""
        self._look(path, None)

    def names(self, folder: str) -> frozenset[str]:
        self.watch(folder)
        return self._looks.snapshot.listing(self.absolute(folder))

    def among(self, folder: str, names: frozenset[str]) -> frozenset[str]:
        """Return which of `names` a directory has, without depending on its other entries."""
        self._look(folder, names)
        return names & self._looks.snapshot.listing(self.absolute(folder))

    def ending(self, folder: str, suffix: str) -> list[str]:
        """Return the entries of a directory that have a suffix, without depending on the others."""
        self._look(folder, frozenset([f"*{suffix}"]))
        return sorted(name for name in self._looks.snapshot.listing(self.absolute(folder)) if name.endswith(suffix))

    def read(self, path: str, limit: int = -1) -> bytes:
        self.watch(path)
        with open(self.absolute(path), "rb") as file:
            return file.read(limit)

    def text(self, path: str, limit: int = -1) -> str:
        """Return a regular file's contents; empty if there is none that can be read."""
        try:
            return os.fsdecode(self.read(path, limit)) if self.is_file(path) else ""
        except OSError:
            return ""

    def ancestors(self, folder: str) -> Iterator[str]:
        """Yield a directory and those above it, nearest first."""
        folder = os.path.normpath(self.absolute(folder))
        yield folder
        while folder != (parent := os.path.dirname(folder)):
            yield (folder := parent)

    def unwatched(self) -> Machine:
        """Return a Machine for looks that some other, cheaper look already vouches for."""
        return Machine(self.environ, self.cwd, self)

    def having(self, **variables: str) -> Machine:
        """Return an unwatched Machine with some variables changed."""
        return Machine({**self.environ, **variables}, self.cwd, self)

    def never_cache(self) -> None:
        """Mark what is being computed as good for this run only."""
        self._looks.repeatable = False

    def take_time(self) -> None:
        """Announce slow work, such as running a program. A hurried Machine refuses it."""
        if self.hurried:
            raise WouldWaitError

    def cached(self, key: object, compute: Callable[[Machine], T]) -> T:
        """Return `compute`'s result, from the cache if possible. It must be plain data that `marshal` can store."""
        text = repr(key)
        if text not in self._results or not self._agrees_with(self._results[text][1]):
            if entry := cache.load(text, self.environ):
                self._results[text] = entry[0], Looks.behind(entry, self._looks.snapshot)
            else:
                inner = self.unwatched()
                value = compute(inner)
                inner.save(text, value)
                self._results[text] = value, inner._looks
        result: T
        result, looks = self._results[text]
        self._looks.nested.append(looks)
        return result

    def save(self, key: str, value: object) -> None:
        """Cache a value that follows from the looks so far, and from this copy of cudashim."""
        self.watch(f"{PACKAGE}/version.py")  # An installer replaces every file.
        if PACKAGE.endswith("/src/cudashim"):  # In a checkout, any one of them may be edited.
            for name, module in list(sys.modules.items()):
                if name.startswith("cudashim.") and getattr(module, "__file__", None):
                    self.watch(str(module.__file__))
        if entry := self._looks.entry(value):
            save(key, entry, self.environ)

    def _agrees_with(self, looks: Looks) -> bool:
        """Machines that share their results may differ in their variables."""
        return all(name[0] == "=" or self.environ.get(name) == value for name, value in looks.variables.items())

    def _look(self, path: str, names: frozenset[str] | None) -> cache.Stamp | None:
        if self.hurried and path.startswith(cache.PER_PROCESS):
            raise WouldWaitError
        return self._looks.at(path if path.startswith("/") else f"{self.cwd}/{path}", names)
