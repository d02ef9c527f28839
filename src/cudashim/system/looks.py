"""The record of what a computation looked at, which says how long its result holds."""

from __future__ import annotations

import os
import time

from cudashim.system import cache

NO_NAMES: frozenset[str] = frozenset()
_SECOND = 10**9


class Snapshot:
    """What the files looked like when they were first asked about. Computations that share one agree."""

    def __init__(self) -> None:
        self.stamps: dict[str, cache.Stamp | None] = {}
        self._real_paths: dict[str, str] = {}
        self._listings: dict[str, frozenset[str]] = {}

    def real_path(self, path: str) -> str:
        """Return `os.path.realpath` of an absolute path. Include directories share most of their parents."""
        if path not in self._real_paths:
            parent, _, name = path.rpartition("/")
            is_plain = parent and name not in ("", ".", "..") and not os.path.islink(path)
            self._real_paths[path] = (
                f"{self.real_path(parent).rstrip('/')}/{name}" if is_plain else os.path.realpath(path)
            )
        return self._real_paths[path]

    def listing(self, path: str) -> frozenset[str]:
        if path not in self._listings:
            self._listings[path] = frozenset(cache.listing(path))
        return self._listings[path]


class Looks:
    """The paths and variables that one computation depends on."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.variables: cache.Variables = {}
        # The looks of the cached computations that this one used.
        self.nested: list[Looks] = []
        self.repeatable = True
        self._asked: dict[str, frozenset[str] | None] = {}

    @staticmethod
    def behind(entry: cache.Entry, snapshot: Snapshot) -> Looks:
        looks = Looks(snapshot)
        _, paths, looks.variables = entry
        for path, (_, asked, _) in paths.items():
            looks._asked[path] = frozenset(asked.split("/")) if asked else None if asked is None else NO_NAMES
        return looks

    def at(self, path: str, names: frozenset[str] | None) -> cache.Stamp | None:
        """Depend on which file `path` is and which of `names` it has. With None, depend on every change to it."""
        earlier = self._asked.get(path, NO_NAMES)
        if names is None or earlier is None:
            self._asked[path] = None
        else:
            self._asked[path] = names | earlier if names and earlier and names is not earlier else names or earlier
        stamps = self.snapshot.stamps
        if path not in stamps:
            stamps[path] = cache.stamp(path)
        return stamps[path]

    def entry(self, value: object) -> cache.Entry | None:
        """Return `value` with these looks, ready for the cache; None if they cannot vouch for it."""
        self._absorb(self.nested, set())
        stamps = self.snapshot.stamps
        if not self.repeatable or any(_may_change_unseen(stamps[path]) for path in self._asked):
            return None
        joined = {names: "/".join(names) for names in self._asked.values() if names is not None}
        paths: cache.Paths = {}
        for path, asked in self._asked.items():
            found = "/".join(sorted(cache.matching(asked, self.snapshot.listing(path)))) if asked else ""
            paths[path] = stamps[path], None if asked is None else joined[asked], found
        return value, paths, dict(self.variables)

    def _absorb(self, nested: list[Looks], done: set[Looks]) -> None:
        for inner in nested:
            if inner in done:
                continue
            done.add(inner)
            self._absorb(inner.nested, done)
            self.repeatable &= inner.repeatable
            self.variables.update(inner.variables)
            for path, names in inner._asked.items():
                self.at(path, names)


def _may_change_unseen(stamp: cache.Stamp | None) -> bool:
    """On file systems with whole-second times, such as Lustre, a fresh file can change and keep its stamp."""
    return stamp is not None and stamp[4] % _SECOND == 0 and abs(time.time_ns() - stamp[4]) < 2 * _SECOND
