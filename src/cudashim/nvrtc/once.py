"""Refusing a header that relies on a macro for its `#pragma once`, which a bundle would silently read twice."""

from __future__ import annotations

import re
from collections import Counter

from cudashim.nvrtc.has_include import definition
from cudashim.nvrtc.inclusion import Inclusion
from cudashim.system.errors import CudashimError


def refuse_once_by_macro(root: Inclusion) -> None:
    readings = Counter(inclusion.header for inclusion in root.walk() if not inclusion.header.is_library)
    macros = [definition(one.operand) for header in readings for one in header.directives if one.keyword == "define"]
    yielding = [head.partition("(")[0] for head, _, body in macros if re.search(r'\(\s*"?\s*once\s*"?\s*\)', body)]
    # The macro either says `once` itself, or is given it, as in PRAGMA(once).
    uses = [*(rf"{name}\b" for name in yielding), r"\w+\s*\(\s*once\s*\)"]
    if not any("_Pragma" in body for _, _, body in macros):
        return
    for header, count in readings.items():
        use = re.search(rf"^[ \t]*({'|'.join(uses)})", header.text, re.MULTILINE)
        if use and count > 1 and not (header.guard or header.once):
            raise CudashimError(f"{header.label}: a bundle cannot follow {use[1]}; write #pragma once in its place")
