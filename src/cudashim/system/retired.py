"""A quick search of a source for retired headers: those that a stray CCCL has and the winning one lacks.

Many sources share a plan, so a warm compile runs this. It heeds no conditions or comments, and so finds too many.
"""

import posix
import sys

from cudashim.system.cache import PER_PROCESS, stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypedDict

    class Scope(TypedDict):
        # For each contested entry, such as "cub", the directories that win it and those that lose it.
        rivals: dict[str, tuple[list[str], list[str]]]
        # The include directories whose headers are searched too.
        folders: list[str]


_MAX_BYTES = 4 << 20
# Seeing this many files, lines and names takes about as long as starting a Python.
_QUICK_STEPS = 1000
_CLOSING = {b"<": b">", b'"': b'"'}
_FILE_TYPE, _REGULAR = 0o170000, 0o100000


def named_by(
    scope: "Scope",
    cwd: str,
    sources: "list[str]",
    first: "list[str]",
    take_time: "Callable[[], object]",
    seen: "set[object]",
) -> "dict[str, str]":
    """Return the retired headers that sources, or the headers `first`, may include, each with its directory.

    `take_time` is called as the search grows long. `seen` keeps what leads to no such header, for a later search.
    """
    found = {}
    pending = [path if path[:1] == "/" else f"{cwd}/{path}" for path in (*sources, *first)]
    names = list(first)
    holders: dict[str, list[str]] = {}
    while pending or names:
        if not names:
            path = pending.pop()
            if len(seen) > _QUICK_STEPS:
                take_time()
            for opening, name in _includes(path, seen):
                names.append(name)
                pending += [f"{path.rpartition('/')[0]}/{name}"] if opening == b'"' else []
        elif (name := names.pop()) not in seen:
            seen.add(name)
            entry = name.partition("/")[0]
            winners, losers = scope["rivals"].get(entry, ([], []))
            if _having(winners, name):
                continue
            if (strays := _having(losers, name)) and _is_tied_to_its_release(strays[0], name):
                found[name] = strays[0]
            elif "." in name or entry != name:
                if entry not in holders:
                    holders[entry] = _having(scope["folders"], entry)
                pending += [f"{folder}/{name}" for folder in holders[entry]]
    if found:
        seen.clear()
    return found


def _is_tied_to_its_release(folder: str, name: str) -> bool:
    """A header that stands alone brings nothing along. Other libraries have some in `cuda`, told by their suffix."""
    if name.startswith("cuda/") and "." in name:
        return False
    own = (name.partition("/")[0] + "/", "cub/", "thrust/")
    return any(opening == b'"' or other.startswith(own) for opening, other in _includes(f"{folder}/{name}", set()))


def _having(folders: "list[str]", name: str) -> "list[str]":
    return [folder for folder in folders if posix.access(f"{folder}/{name}", posix.F_OK)]


def _includes(path: str, seen: "set[object]") -> "list[tuple[bytes, str]]":
    """Return the opening mark and the name of each header that a file names, less the files and <names> in `seen`."""
    state = None if path.startswith(PER_PROCESS) else stamp(path)
    if state is None or state[2] & _FILE_TYPE != _REGULAR or state in seen:
        return []
    seen.add(state)
    try:
        descriptor = posix.open(path, posix.O_RDONLY)
        try:
            text = posix.read(descriptor, min(state[3], _MAX_BYTES))
        finally:
            posix.close(descriptor)
    except OSError:
        return []
    # Headers repeat each other's lines, so most go by one lookup.
    lines = {piece.partition(b"\n")[0] for piece in text.split(b"#")} - seen
    found = []
    for line in lines:
        _, _, operand = line.partition(b"include")
        operand = operand.lstrip(b" \t")
        name, closed, _ = operand[1:].partition(_CLOSING.get(operand[:1], b"\0"))
        if closed and name and b"\0" not in operand:
            found.append((operand[:1], name.decode(sys.getfilesystemencoding(), "surrogateescape")))
            if closed == b">":
                seen.add(line)
    return found
