"""Reading the cache. An entry is a value plus everything that was looked at to compute it.

A warm compile imports this module, so it uses only what the interpreter has built in.
"""

import _imp
import marshal
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Optional

    Stamp = tuple[int, int, int, int, int]
    # path -> (its stamp, the names asked of it and those it had, each joined by "/"). With nothing
    # asked (None) any change counts; otherwise a busy build directory may change in other names.
    # A name such as "*.dist-info" asks for all that end so, and a path after LINK is not followed.
    Paths = dict[str, tuple[Optional[Stamp], Optional[str], str]]
    Variables = dict[str, Optional[str]]
    Entry = tuple[Any, Paths, Variables]

LINK = "@"
# What a path that starts so leads to depends on the process that asks.
PER_PROCESS = ("/proc/", "/dev/fd/", "/dev/std")
# An entry depends on these as on variables: the whole environment during one minute, and which machine this is.
EVERY_VARIABLE, HOST = "=all", "=host"
# Keys share a fixed number of files, so that finding one needs no index.
_SLOTS = 8192
_WRITABLE_BY_OTHERS = 0o022
_MAX_RECENT = 256
# Not the path, which `cudashim` and the shims spell differently: `run` has to find what the launcher stored.
_INSTALLATION = posix.stat(__file__.rpartition("/")[0]).st_ino
# The entries that this process has read. `run` answers thousands of calls from a few of them.
_recent: "dict[str, Entry]" = {}


def stamp(path: str) -> "Stamp | None":
    """What tells one state of a file from another: (device, inode, mode, size, change time)."""
    try:
        status = posix.stat(path) if path[0] != LINK else posix.lstat(path[1:])
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_mode, status.st_size, status.st_ctime_ns


def listing(path: str) -> "list[str]":
    try:
        return posix.listdir(path)
    except (OSError, ValueError):
        return []


def matching(asked: "frozenset[str]", names: "frozenset[str]") -> "frozenset[str]":
    suffixes = tuple(name[1:] for name in asked if name[0] == "*")
    return asked & names | {name for name in names if name.endswith(suffixes)} if suffixes else asked & names


def value_of(name: str, environ: "dict[str, str]") -> "str | None":
    if name == HOST:
        return posix.uname().nodename
    if name == EVERY_VARIABLE:
        import time

        steady = [item for item in environ.items() if item[0] not in ("_", "OLDPWD")]
        return _checksum(ascii((sorted(steady), time.time() // 60)).encode()).hex()
    return environ.get(name)


def directory(environ: "dict[str, str]") -> str:
    """The cache directory. platformdirs gives the same answer, but takes longer to import than a warm run."""
    if environ.get("CUDASHIM_CACHE_DIR"):
        return environ["CUDASHIM_CACHE_DIR"]
    if environ.get("XDG_CACHE_HOME"):
        return environ["XDG_CACHE_HOME"] + "/cudashim"
    if environ.get("HOME"):
        return environ["HOME"] + "/.cache/cudashim"
    return f"/tmp/cudashim-{posix.geteuid()}/cache"


def slots(key: str) -> "tuple[str, str]":
    """Two, so that keys which share one do not keep evicting each other."""
    number = int.from_bytes(_checksum(_qualified(key).encode(errors="surrogatepass")), "big")
    return str(number % _SLOTS), str(number // _SLOTS % _SLOTS)


def encode(key: str, entry: "Entry") -> bytes:
    payload = marshal.dumps((_qualified(key), entry))
    return _checksum(payload) + payload


def load(key: str, environ: "dict[str, str]") -> "Entry | None":
    """The entry for a key, if it is whole, ours alone and still true."""
    entry = _recent.get(key)
    if entry and _still_true(entry[1], entry[2], environ):
        return entry
    for name in slots(key):
        entry = stored(key, directory(environ), name)
        if entry and _still_true(entry[1], entry[2], environ):
            keep_at_hand(key, entry)
            return entry
    return None


def keep_at_hand(key: str, entry: "Entry") -> None:
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    _recent[key] = entry


def stored(key: str, folder: str, name: str) -> "Entry | None":
    data = _read_private(folder, name)
    payload = data[8:]
    if not payload or data[:8] != _checksum(payload):
        return None
    try:
        stored_key, entry = marshal.loads(payload)
    except (EOFError, ValueError, TypeError):  # Another Python version wrote this slot.
        return None
    return entry if stored_key == _qualified(key) else None


def _qualified(key: str) -> str:
    return f"{sys.hexversion}\0{_INSTALLATION}\0{key}"


def _checksum(payload: bytes) -> bytes:
    """Eight bytes, by the hash behind `importlib.util.source_hash`: hashlib and zlib would have to be loaded."""
    return _imp.source_hash(0, payload)


def _read_private(folder: str, name: str) -> bytes:
    try:
        descriptor = posix.open(f"{folder}/{name}", posix.O_RDONLY | posix.O_NOFOLLOW | posix.O_NONBLOCK)
        try:
            file = posix.fstat(descriptor)
            for status in (file, posix.stat(folder)):
                if status.st_uid != posix.geteuid() or status.st_mode & _WRITABLE_BY_OTHERS:
                    return b""
            return posix.read(descriptor, file.st_size)
        finally:
            posix.close(descriptor)
    except OSError:
        return b""


def _still_true(paths: "Paths", variables: "Variables", environ: "dict[str, str]") -> bool:
    for name, value in variables.items():
        if environ.get(name) != value and value_of(name, environ) != value:
            return False
    for path, (then, asked, found) in paths.items():
        now = stamp(path)
        if now == then:
            continue
        if asked is None or now is None or then is None or now[:3] != then[:3]:
            return False
        if asked and "/".join(sorted(matching(frozenset(asked.split("/")), frozenset(listing(path))))) != found:
            return False
    return True
