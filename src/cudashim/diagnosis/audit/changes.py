"""Whether an object, and the CUDA headers that its data names, are still the files that the data was taken from.

No one time says so. Installers keep old modification times, and each hard link to a file renews its change time.
"""

from __future__ import annotations

import os
import stat
from functools import cache
from typing import TYPE_CHECKING

from cudashim.cuda.environments import in_environment
from cudashim.cuda.toolkit import toolkit_owning
from cudashim.diagnosis.audit.records import VANISHED

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.records import Catalogue, Record
    from cudashim.system.machine import Machine


class Changes(dict[int, int]):
    """By the catalogue's number, when the header was last written, replaced or relinked, as far as can be told."""

    def __init__(self, machine: Machine, catalogue: Catalogue) -> None:
        self._machine = machine
        self._headers = catalogue.headers
        self._status = cache(_status)
        self._written = cache(self._find_written)
        self._relinked = cache(self._find_relinked)
        self._installed = cache(self._is_installed)

    def __missing__(self, number: int) -> int:
        header = self._headers[number]
        status = self._status(header.path) if number > VANISHED else None
        if status is None:
            time = 0
        elif "/" in header.name:
            time = max(self._relinked(header.path), self._written(header.path))
        else:  # Any package changes the include directory itself, so its times say nothing of this header.
            time = max(self._relinked(header.path), min(status.st_mtime_ns, status.st_ctime_ns))
        self[number] = time
        return time

    def outdate(self, record: Record) -> bool:
        status = _status(record.output)
        # A tree that is restored with its old times has new change times.
        built = max(status.st_mtime_ns, status.st_ctime_ns) if status else 0
        if not built or max(map(self.__getitem__, record.headers), default=0) <= built:
            return False
        folders = {self._headers[number].folder for number in record.headers if self[number] > built}
        # A project's own headers are copied along with its objects, in any order.
        return any(not folder.startswith(f"{record.cwd}/") or self._installed(folder) for folder in folders)

    def _is_installed(self, folder: str) -> bool:
        return bool(toolkit_owning(self._machine, folder)) or in_environment(self._machine, folder)

    def _find_written(self, path: str) -> int:
        """What arrives with an old modification time gives a new one to the directory that it arrives in."""
        parent, status = os.path.dirname(path), self._status(path)
        # Each start of a container writes to the root.
        if status is None or parent == path:
            return 0
        return min(status.st_ctime_ns, max(status.st_mtime_ns, self._written(parent)))

    def _find_relinked(self, path: str) -> int:
        """When the newest link on the way was made."""
        parent, status = os.path.dirname(path), self._status(path)
        if status is None or parent == path:
            return 0
        times = [self._relinked(parent)]
        if stat.S_ISLNK(status.st_mode) and os.path.exists(path) and not path.startswith("/proc/"):
            target = os.path.join(parent, os.readlink(path).rstrip("/"))
            times += [self._written(path), self._relinked(target)]
        return max(times)


def remade(records: list[Record]) -> list[str]:
    """The objects that something else wrote after Ninja took their data."""
    timed = [(record, status) for record in records if record.time and (status := _status(record.output))]
    build_files = filter(None, (_status(f"{cwd}/build.ninja") for cwd in {record.cwd for record, _ in timed}))
    # In a plain copy of a tree, every file is newer than the data.
    oldest = min((status.st_mtime_ns for status in (*build_files, *(status for _, status in timed))), default=0)
    # With ccache's hard links, a hit in another tree touches this one's object.
    return [
        record.output for record, status in timed if oldest <= record.time < status.st_mtime_ns and status.st_nlink == 1
    ]


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
