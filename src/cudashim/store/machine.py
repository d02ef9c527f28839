"""The one way that planning looks at files and variables.

It remembers every look, so a cached result is valid exactly as long as each look would see the same.
"""

from __future__ import annotations

import os
import stat
import sys
import time

from cudashim.store import cache
from cudashim.store.private import make_own_directory, write_atomically

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    T = TypeVar("T")

_SECOND = 10**9
_NO_NAMES: frozenset[str] = frozenset()


class Machine:
    """An environment, a working directory and the files they reach."""

    def __init__(self, environ: dict[str, str], cwd: str, sharing: Machine | None = None) -> None:
        """`sharing` lends the answers of another Machine, for planning many commands in one process."""
        self.environ = environ
        self.cwd = cwd
        self._stamps: dict[str, cache.Stamp | None] = sharing._stamps if sharing else {}
        self._listings: dict[str, frozenset[str]] = sharing._listings if sharing else {}
        self._real_paths: dict[str, str] = sharing._real_paths if sharing else {}
        self._results: dict[str, tuple[Any, Machine]] = sharing._results if sharing else {}
        self._asked: dict[str, frozenset[str] | None] = {}
        self._variables: cache.Variables = {}
        self._nested: list[Machine] = []
        self._repeatable = True

    def getenv(self, name: str) -> str:
        value = self._variables[name] = self.environ.get(name)
        return value or ""

    def switched_on(self, name: str) -> bool:
        return self.getenv(name).lower() not in ("", "0", "false", "no", "off")

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.cwd}/{path}"

    def real(self, path: str) -> str:
        path = self.absolute(path)
        self._look(path, _NO_NAMES)
        if path not in self._real_paths:
            self._real_paths[path] = os.path.realpath(path)
        return self._real_paths[path]

    def tidy(self, path: str) -> str:
        """Absolute and without `..`, and still the same file."""
        plain = os.path.normpath(self.absolute(path))
        return plain if self.identity(plain) == self.identity(path) else self.real(path)

    def identity(self, path: str) -> tuple[int, int] | None:
        """Equal for all names of one file or directory."""
        stamp = self._look(path, _NO_NAMES)
        return stamp[:2] if stamp else None

    def is_dir(self, path: str) -> bool:
        stamp = self._look(path, _NO_NAMES)
        return stamp is not None and stat.S_ISDIR(stamp[2])

    def is_file(self, path: str) -> bool:
        stamp = self._look(path, _NO_NAMES)
        return stamp is not None and stat.S_ISREG(stamp[2])

    def is_program(self, path: str) -> bool:
        return self.is_file(path) and os.access(self.absolute(path), os.X_OK)

    def watch(self, path: str) -> None:
        """Depend on every change to a path."""
        self._look(path, None)

    def names(self, folder: str) -> frozenset[str]:
        self.watch(folder)
        return self._listing(self.absolute(folder))

    def among(self, folder: str, names: frozenset[str]) -> frozenset[str]:
        """Which of `names` a directory has. Unlike `names`, this does not depend on its other entries."""
        self._look(folder, names)
        return names & self._listing(self.absolute(folder))

    def read(self, path: str, limit: int = -1) -> bytes:
        self.watch(path)
        with open(self.absolute(path), "rb") as file:
            return file.read(limit)

    def ancestors(self, folder: str) -> Iterator[str]:
        """A directory and those above it, nearest first."""
        folder = os.path.normpath(self.absolute(folder))
        yield folder
        while folder != (parent := os.path.dirname(folder)):
            yield (folder := parent)

    def unwatched(self) -> Machine:
        """A Machine for looks that some other, cheaper look already vouches for."""
        return Machine(self.environ, self.cwd, self)

    def never_cache(self) -> None:
        """Mark what is being computed as good for this run only."""
        self._repeatable = False

    def cached(self, key: object, compute: Callable[[Machine], T]) -> T:
        """`compute`'s result, from the cache if possible. It must be plain data that `marshal` can store."""
        text = repr(key)
        if text not in self._results:
            inner = self.unwatched()
            if entry := cache.load(text, self.environ):
                value, paths, inner._variables = entry
                for path, (_, asked, _) in paths.items():
                    inner._look(path, None if asked is None else frozenset(asked.split("/")) - {""})
            else:
                value = compute(inner)
                inner.save(text, value)
            self._results[text] = value, inner
        result: T
        result, inner = self._results[text]
        self._nested.append(inner)
        return result

    def save(self, key: str, value: object) -> None:
        """Cache a value that follows from the looks so far. Failing to only costs time."""
        # An upgrade or a `git pull` replaces files, which changes the directories they are in.
        modules = (module for name, module in list(sys.modules.items()) if name.startswith("cudashim."))
        for folder in {module.__file__.rpartition("/")[0] for module in modules if module.__file__}:
            self.watch(folder)
        self._absorb_nested()
        if not self._repeatable or any(_may_change_unseen(self._stamps[path]) for path in self._asked):
            return
        joined = {names: "/".join(names) for names in self._asked.values() if names is not None}
        paths: cache.Paths = {}
        for path, asked in self._asked.items():
            found = "/".join(sorted(asked & self._listing(path))) if asked else ""
            paths[path] = self._stamps[path], None if asked is None else joined[asked], found
        folder = cache.directory(self.environ)
        try:
            make_own_directory(folder)
            data = cache.encode(key, (value, paths, self._variables))
            write_atomically(f"{folder}/{cache.slot_to_write(key, folder)}", data, 0o600)
        except OSError:
            pass

    def _absorb_nested(self) -> None:
        while self._nested:
            inner = self._nested.pop()
            inner._absorb_nested()
            self._repeatable &= inner._repeatable
            self._variables.update(inner._variables)
            for path, asked in inner._asked.items():
                self._look(path, asked)

    def _look(self, path: str, names: frozenset[str] | None) -> cache.Stamp | None:
        path = self.absolute(path)
        earlier = self._asked.get(path, _NO_NAMES)
        if names is None or earlier is None:
            self._asked[path] = None
        else:
            self._asked[path] = names | earlier if names and earlier and names is not earlier else names or earlier
        if path not in self._stamps:
            self._stamps[path] = cache.stamp(path)
        return self._stamps[path]

    def _listing(self, path: str) -> frozenset[str]:
        if path not in self._listings:
            self._listings[path] = frozenset(cache.listing(path))
        return self._listings[path]


def _may_change_unseen(stamp: cache.Stamp | None) -> bool:
    """On file systems with whole-second times, such as Lustre, a fresh file can change and keep its stamp."""
    return stamp is not None and stamp[4] % _SECOND == 0 and abs(time.time_ns() - stamp[4]) < 2 * _SECOND
