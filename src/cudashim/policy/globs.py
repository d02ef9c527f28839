"""Path globs: `*`, `?` and `[...]` stay within one name, and `**` stands for any number of directories."""

from __future__ import annotations


def matches_any(globs: list[str], paths: list[str]) -> bool:
    return any(_matches(glob.split("/"), path.split("/")) for glob in globs for path in paths)


def _matches(patterns: list[str], names: list[str]) -> bool:
    from fnmatch import fnmatchcase

    consumed = {0}
    for pattern in patterns:
        if pattern == "**":
            consumed = set(range(min(consumed), len(names) + 1))
        else:
            consumed = {count + 1 for count in consumed if count < len(names) and fnmatchcase(names[count], pattern)}
        if not consumed:
            return False
    return len(names) in consumed
