"""Copies of the files with their directives alone, which make NVRTC report the includes that it takes.

Only NVRTC knows how it answers `__has_builtin` and its kin, and it has no -E. With the code left out
it preprocesses in a fraction of a compile's time, and a fragment does as well as a whole kernel.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from cudashim.compilers.source_text import header_name
from cudashim.nvrtc.conditions import Group, groups_of
from cudashim.nvrtc.header import ALTERNATIVES, INCLUDES, OPENERS, Header, is_pragma_once
from cudashim.nvrtc.search import SearchPath

SPELL = "__CUDASHIM_SPELL"
DEFINE_SPELL = f"#define {SPELL}_(...) #__VA_ARGS__\n#define {SPELL}(...) {SPELL}_(__VA_ARGS__)\n"

_COUNTER_BITS = 15
_MARK = re.compile(r'^\S.*#pragma message: "cudashim (\w+) (\d+) ?(.*)"$', re.MULTILINE)
# Counts inclusions in binary, for want of __COUNTER__.
_COUNTER = (
    "".join(f"#ifndef __BIT{bit}\n#define __BIT{bit}\n#else\n#undef __BIT{bit}\n" for bit in range(_COUNTER_BITS))
    + f"#error more than {2**_COUNTER_BITS - 1} includes\n"
    + "#endif\n" * _COUNTER_BITS
).replace("__BIT", "__CUDASHIM_BIT")
_MACRO_STACK = ("push_macro", "pop_macro")
_COMPUTED_HAS_INCLUDE = re.compile(r"\b(?=\w*?has_include)\w+\s*\(\s*(\w+)\s*\)", re.IGNORECASE)


class Mark(NamedTuple):
    """A mark reports one step of the preprocessor, at a directive of the file that it is reading."""

    kind: str
    directive: int
    detail: str


# The branch that each group is made to take. The includes of every other open group are left out.
Steering = Mapping[Group, int]


def marks_in(log: str) -> list[Mark]:
    return [Mark(kind, int(index), detail) for kind, index, detail in _MARK.findall(log)]


class Skeleton:
    def __init__(self, search: SearchPath) -> None:
        self._search = search
        self._groups: dict[Header, list[Group | None]] = {}
        self._library: dict[Header, str] = {}
        self._computed: dict[tuple[Header, int], set[str]] = {}

    def groups(self, header: Header) -> list[Group | None]:
        if header not in self._groups:
            self._groups[header] = groups_of(header, self._search)
        return self._groups[header]

    def learn(self, header: Header, index: int, name: str) -> bool:
        """Follow a computed include to `name` from now on, and tell whether that name is new."""
        names = self._computed.setdefault((header, index), set())
        if name in names:
            return False
        names.add(name)
        self._library.pop(header, None)
        return True

    def program(self, steering: Steering | None) -> tuple[str, dict[str, str]]:
        """Return the source that NVRTC is to preprocess, and its in-memory headers."""
        files = {"cudashim-count": _COUNTER}
        for (header, index), names in self._computed.items():
            for name in names:
                here = f"#if __CUDASHIM_SITE == {_site(header, index)}\n{self._include(header, index, name)}#endif\n"
                files[name[1:-1]] = files.get(name[1:-1], "") + here
        known = len(self._search.headers)
        # The list grows as includes are looked up.
        for header in self._search.headers:
            if header.is_library and header not in self._library:
                self._library[header] = self._outline(header, None)
            files[_file(header)] = self._library[header] if header.is_library else self._outline(header, steering)
        if not all(header.is_library for header in self._search.headers[known:]):
            return self.program(steering)  # A new file may wrap __has_include for an earlier one.
        # The #error saves generating code.
        return f'{DEFINE_SPELL}#include "{_file(self._search.source)}"\n{_mark("end", 0)}#error\n', files

    def _outline(self, header: Header, steering: Steering | None) -> str:
        groups = None if header.is_library else self.groups(header)
        lines: list[str] = []
        starts: list[int] = []
        needed = 0
        for index, directive in enumerate(header.directives):
            keyword, group = directive.keyword, groups[index] if groups else None
            if keyword in OPENERS:
                starts.append(len(lines))
            if keyword in OPENERS or keyword in ALTERNATIVES:
                before = self._before_branch(header, index, group) if keyword in OPENERS else ""
                lines.append(before + self._branch(header, index, group, steering or {}))
                needed = len(lines) if before else needed
            elif keyword == "endif":
                lines.append("#endif\n")
                # Most groups hold only code, and a fragment's placeholders in them would count as errors.
                if starts and (start := starts.pop()) >= needed:
                    del lines[start:]
            elif line := self._action(header, index, group, steering):
                lines.append(line)
                needed = len(lines)
        return "".join(lines)

    def _before_branch(self, header: Header, index: int, group: Group | None) -> str:
        reached = _mark("group", index) if group and group.hides_includes and group.branches[0] == index else ""
        macros = _COMPUTED_HAS_INCLUDE.findall(header.directives[index].operand)
        return reached + "".join(f"#ifdef {macro}\n{_mark('unanswerable', index, macro)}#endif\n" for macro in macros)

    def _branch(self, header: Header, index: int, group: Group | None, steering: Steering) -> str:
        directive = header.directives[index]
        if group and group in steering:
            return f"#{'if' if directive.keyword in OPENERS else 'elif'} {int(steering[group] == index)}\n"
        return f"#{directive.keyword} {self._search.has_include.answered(directive, header)}\n"

    def _action(self, header: Header, index: int, group: Group | None, steering: Steering | None) -> str:
        directive = header.directives[index]
        keyword, operand = directive.keyword, directive.operand
        if keyword in ("define", "undef") or (keyword == "pragma" and operand.startswith(_MACRO_STACK)):
            return f"#{keyword} {self._search.has_include.answered(directive, header)}\n"
        if is_pragma_once(directive):
            return f"#define {header.once}\n"
        if keyword == "error":
            return "" if group and group.is_up_to_host else _mark("error", index)
        if keyword not in INCLUDES or (steering is not None and _is_left_out(group, steering)):
            return ""
        if name := header_name(operand):
            return self._include(header, index, name)
        spelled = f'#pragma message("cudashim computed {index} " {SPELL}({operand}))\n;\n'
        if (header, index) not in self._computed:
            return spelled
        return f"{spelled}#undef __CUDASHIM_SITE\n#define __CUDASHIM_SITE {_site(header, index)}\n#include {operand}\n"

    def _include(self, header: Header, index: int, name: str) -> str:
        target = self._search.find(name, header, header.directives[index].keyword)
        if not target:
            return _mark("missing", index)
        return (
            f"#if {target.is_unread}\n{_mark('enter', index, str(target.number))}"
            f'#include "cudashim-count"\n#include "{_file(target)}"\n'
            f"{_mark('leave', index)}#undef __CUDASHIM_SITE\n#endif\n"
        )


def _is_left_out(group: Group | None, steering: Steering) -> bool:
    return group is not None and ((group.is_open and group not in steering) or _is_left_out(group.parent, steering))


def _mark(kind: str, index: int, detail: str = "") -> str:
    # With no declaration between them, NVRTC takes quadratic time over pragmas.
    return f'#pragma message "cudashim {kind} {index} {detail}"\n;\n'


def _file(header: Header) -> str:
    return f"cudashim-{header.number}"


def _site(header: Header, index: int) -> int:
    return header.number << 32 | index
