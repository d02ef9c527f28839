"""Reading the errors in NVRTC's log."""

from __future__ import annotations

import re
from typing import NamedTuple

_ERROR = re.compile(r"^(\S.*?)\((\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (.*)((?:\n .*)*)", re.MULTILINE)


class Diagnostic(NamedTuple):
    file: str
    line: int
    message: str
    text: str
    """This is the whole error, as NVRTC printed it."""


def errors_in(log: str) -> list[Diagnostic]:
    return [Diagnostic(match[1], int(match[2]), match[3], match[0]) for match in _ERROR.finditer(log)]
