"""Comparing two directory trees, apart from times and temporary names."""

import os
import re
from pathlib import Path

_TEMPORARY = re.compile(
    rb"tmpxft_[0-9a-f]{8}_[0-9a-f]{8}|cmTC_[0-9a-f]{5}|TryCompile-\w{6}|/cc\w{6}\.|/tmp\w{8}\b|/conf\w{6}/"
    rb"|pip-[a-z-]+-\w{8}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.\d]*|(?<=\$\$ is )\d+"
    rb"|-[0-9a-f]{20}\.json|index-[\dT-]+\.json"  # CMake's file API names its replies by a checksum and the time.
)
# Their contents are times.
_CLOCKS = (".ninja_log", ".ninja_deps", ".pyc")


def contents(root):
    """Each file's mode, and its link or its bytes with temporary names blanked."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            name = _TEMPORARY.sub(b"*", os.fsencode(path.relative_to(root)))
            data = os.fsencode(os.readlink(path)) if path.is_symlink() else b""
            if path.is_file() and not path.is_symlink() and not path.name.endswith(_CLOCKS):
                data = _TEMPORARY.sub(b"*", path.read_bytes())
            found[os.fsdecode(name)] = path.lstat().st_mode, data
    return found


def differences(alone, hooked, alone_again):
    """The names of the files in which `hooked` is not like `alone`.

    Tools also write checksums of their temporary names. So where the trees differ, `alone_again()` builds a third.
    Whatever the two plain builds have in common, line by line or byte by byte, the hooked one must have too.
    """
    names = sorted(name for name in alone.keys() | hooked.keys() if alone.get(name) != hooked.get(name))
    control = alone_again() if names else {}
    return [name for name in names if not _is_noise(*(tree.get(name) for tree in (alone, control, hooked)))]


def _is_noise(first, second, hooked):
    if not (first and second and hooked) or first[0] != hooked[0]:
        return False
    one, two, ours = first[1], second[1], hooked[1]
    if b".nv_fatbin\0" in one:  # nvcc compresses temporary names into its device code, which shifts all that follows.
        return abs(len(ours) - len(one)) < len(one) / 200 and b"share/cudashim/" not in ours
    if one == two or ours.count(b"cudashim") != one.count(b"cudashim"):
        return False
    if b"\0" in one:  # Two checksums have a byte in common now and then, and Python's pickles vary in order.
        unexplained = sum(a == b != c for a, b, c in zip(one, two, ours))
        return len(one) == len(two) == len(ours) and (unexplained <= 16 or one.startswith(b"\x80"))
    steady = set(one.splitlines()) & set(two.splitlines())
    return steady <= set(ours.splitlines()) and one.count(b"\n") == ours.count(b"\n")
