"""Directories that builds refer to by path: views, shims, the exec hook and toolkits.

They live with the user's data, not the cache, because depfiles and CMake caches name them.
"""

from __future__ import annotations

import os

# hashlib would load OpenSSL, which takes longer than planning a compile.
from _blake2 import blake2b

from cudashim.system import cache
from cudashim.system.errors import CudashimError
from cudashim.system.private import check_private, make_private_directory, scratch_name, write_atomically

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from cudashim.system.machine import Machine


def digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def data_directories(machine: Machine) -> Iterator[str]:
    """Yield the directories that cudashim could write to and no other user can, the best first. This makes none."""
    home, data = machine.getenv("HOME"), machine.getenv("XDG_DATA_HOME")
    machine.getenv("CUDASHIM_CACHE_DIR")
    # platformdirs gives the same answer, but for this process's environment and after a slow import.
    roots = [f"{data or f'{home}/.local/share'}/cudashim"] if home or data else []
    roots.append(cache.directory(machine.environ))
    roots += [f"{shared}/cudashim-{os.geteuid()}" for shared in ("/tmp", "/var/tmp", "/dev/shm")]
    for root in map(machine.absolute, roots):
        try:
            check_private(root)
        except OSError:
            continue
        yield root


def data_directory(machine: Machine) -> str:
    for root in data_directories(machine):
        return root
    raise CudashimError("there is no directory that only you can write to; set XDG_DATA_HOME to one")


def place(machine: Machine, relative: str, fill: Callable[[str], None]) -> str:
    """Fill the directory `relative` in the first data directory where that works, and return its path."""
    failures = []
    for root in data_directories(machine):
        try:
            make_private_directory(f"{root}/{relative}")
            fill(f"{root}/{relative}")
        except OSError as error:
            failures.append(f"{root}: {error.strerror or error}")
        else:
            return f"{root}/{relative}"
    raise CudashimError(f"nowhere to write {relative} ({'; '.join(failures)}); set XDG_DATA_HOME")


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
