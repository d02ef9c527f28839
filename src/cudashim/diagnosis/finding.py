"""One diagnosis and its remedy."""

from __future__ import annotations

from typing import Any, NamedTuple

# Who has to act. Nobody has to act on a note, so it does not change the exit status.
CUDASHIM, USER, NOBODY = "cudashim", "user", "nobody"


class Finding(NamedTuple):
    kind: str
    summary: str
    advice: str
    # Shell commands, to be run in this order.
    remedy: list[str]
    fixer: str = USER

    def as_json(self) -> dict[str, Any]:
        return self._asdict()
