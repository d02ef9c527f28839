"""Directories that builds refer to by path: views, small files and shims.

They live with the user's data, not the cache, because depfiles and CMake caches name them.
"""

from __future__ import annotations

import os

from cudashim.errors import CudashimError
from cudashim.installation import reach_libraries
from cudashim.store import cache
from cudashim.store.private import make_private_directory, scratch_name, write_atomically

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.store.machine import Machine


def digest(value: object) -> str:
    import hashlib

    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def place(machine: Machine, relative: str, fill: Callable[[str], None]) -> str:
    """Fill the directory `relative` under the first root that is private and has room. Returns its path."""
    failures = []
    for root in _roots(machine):
        folder = f"{machine.absolute(root)}/{relative}"
        try:
            make_private_directory(folder)
            fill(folder)
        except OSError as error:
            failures.append(f"{root}: {error.strerror or error}")
            continue
        machine.watch(folder)
        return folder
    raise CudashimError(f"nowhere to write {relative} ({'; '.join(failures)}); set CUDASHIM_CACHE_DIR")


def ensure_link(path: str, target: str) -> None:
    if not os.path.islink(path) or os.readlink(path) != target:
        scratch = scratch_name(path)
        os.symlink(target, scratch)
        os.replace(scratch, path)


def ensure_file(path: str, data: bytes, mode: int = 0o600) -> None:
    """Write a file unless it is already right: compiler caches know programs by their times."""
    if os.path.isfile(path) and os.lstat(path).st_mode & 0o777 == mode:
        with open(path, "rb") as file:
            if file.read() == data:
                return
    write_atomically(path, data, mode)


def text_file(machine: Machine, name: str, text: str) -> str:
    """A file with fixed contents."""
    folder = place(machine, f"files/{digest(text)}", lambda path: ensure_file(f"{path}/{name}", os.fsencode(text)))
    machine.watch(f"{folder}/{name}")
    return f"{folder}/{name}"


def _roots(machine: Machine) -> list[str]:
    reach_libraries()
    import platformdirs

    machine.getenv("CUDASHIM_CACHE_DIR")
    has_home = [machine.getenv(name) for name in ("HOME", "XDG_DATA_HOME")]
    roots = [platformdirs.user_data_dir("cudashim")] if any(has_home) else []
    roots.append(cache.directory(machine.environ))
    return roots + [f"{shared}/cudashim-{os.geteuid()}" for shared in ("/tmp", "/var/tmp", "/dev/shm")]
