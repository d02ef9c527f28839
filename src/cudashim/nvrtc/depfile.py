"""Writing a bundle's inputs as a rule that make and ninja read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudashim.system.errors import UsageError

# Make gives these a meaning that no escape removes for both tools.
_UNWRITABLE = re.compile(r"[\n\r\t;=|]|\\$")


def depfile(target: str, source: str, headers: Sequence[str]) -> str:
    """Return the rule. Each header also gets an empty rule, so that deleting it does not stop make."""
    rule = " \\\n  ".join([f"{_escaped(target)}:", *map(_escaped, [source, *headers])])
    return f"{rule}\n" + "".join(f"{_escaped(header)}:\n" for header in headers)


def _escaped(path: str) -> str:
    if match := _UNWRITABLE.search(path):
        raise UsageError(f"a depfile cannot name {path!r}, as make gives {match[0]!r} a meaning; rename it")
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", path).replace("$", "$$")
