"""One source or header file, and what its directives say about it."""

from __future__ import annotations

import hashlib
import re
from functools import cached_property

from cudashim.compilers.source_text import Directive, encode, scan

INCLUDES = frozenset({"include", "include_next"})
OPENERS = frozenset({"if", "ifdef", "ifndef"})
ALTERNATIVES = frozenset({"elif", "elifdef", "elifndef", "else"})

_NOT_DEFINED = re.compile(r"!\s*defined\s*\(?\s*(\w+)\s*\)?")


class Header:
    def __init__(self, number: int, path: str, label: str, text: str, folder_index: int, is_library: bool) -> None:
        self.number = number
        self.path = path
        # This is its name in messages and #line marks, which shows no path of this machine.
        self.label = label
        self.text = text
        # An #include_next in it goes on from this place in the search path.
        self.folder_index = folder_index
        # A library header is part of CUDA, and any other is the user's own.
        self.is_library = is_library
        self.directives = scan(text)

    @cached_property
    def once(self) -> str:
        """Return the macro that replaces its #pragma once, if any. Bundles agree on it, so they can be joined."""
        if not any(map(is_pragma_once, self.directives)):
            return ""
        return f"__CUDASHIM_ONCE_{hashlib.sha256(encode(self.label + self.text)).hexdigest()[:16]}"

    @cached_property
    def guard(self) -> str:
        """Return the macro of an #ifndef, #define, #endif that encloses everything, if any."""
        *directives, end = self.directives
        if len(directives) < 3 or directives[0].follows or end.follows or directives[-1].keyword != "endif":
            return ""
        first = directives[0]
        negation = _NOT_DEFINED.fullmatch(first.operand) if first.keyword == "if" else None
        macro = negation[1] if negation else first.operand if first.keyword == "ifndef" else ""
        depth, defined = 0, False
        for directive in directives[1:-1]:
            depth += (directive.keyword in OPENERS) - (directive.keyword == "endif")
            if depth < 0 or (depth == 0 and directive.keyword in ALTERNATIVES):
                return ""
            defined |= depth == 0 and directive.keyword == "define" and directive.operand.split()[:1] == [macro]
        return macro if defined else ""

    @property
    def is_unread(self) -> str:
        """Return a condition that holds when including this file would have an effect."""
        return " && ".join(f"!defined({macro})" for macro in (self.once, self.guard) if macro) or "1"

    def is_guard(self, index: int) -> bool:
        """Tell whether a directive opens or closes the include guard."""
        return bool(self.guard) and index in (0, len(self.directives) - 2)

    def place(self, index: int) -> str:
        return f"{self.label}({self.directives[index].line})"


def is_pragma_once(directive: Directive) -> bool:
    return directive.keyword == "pragma" and directive.operand == "once"
