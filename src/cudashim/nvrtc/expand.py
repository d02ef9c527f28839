"""The source with its includes written out."""

from __future__ import annotations

import re

from cudashim.compilers.source_text import MAX_CHARACTERS, Directive, comments, condensed, header_name, quoted
from cudashim.nvrtc.edits import declares_long_long_int64
from cudashim.nvrtc.header import ALTERNATIVES, INCLUDES, OPENERS, Header, is_pragma_once
from cudashim.nvrtc.host_macros import HostMacros, renamed_by
from cudashim.nvrtc.inclusion import Inclusion
from cudashim.nvrtc.search import SearchPath
from cudashim.nvrtc.skeleton import DEFINE_SPELL, SPELL
from cudashim.system.errors import CudashimError

_LINE = re.compile(r'(\d+)\s*("(?:[^"\\]|\\.)*")?')
# A macro cannot hold the "#" of a predicate and take a parameter too.
_DEFINE_IS_BUNDLED = (
    f"{DEFINE_SPELL}#define __CUDASHIM_HASH #\n#define __CUDASHIM_IS_BUNDLED(name) __CUDASHIM_HASH __cudashim(name)\n"
)
_KEEP_LONG_LONG = "#ifndef CUDASHIM_LONG_LONG_INT64\n#define CUDASHIM_LONG_LONG_INT64\n#endif\n"
_REMEDY = "bundle again with the --arch, --std and -D of this compile"


def expand(root: Inclusion, search: SearchPath, macros: HostMacros, own_code: bool = True) -> str:
    """Return the expanded source. Without `own_code`, the user's files give only their directives."""
    expansion = _Expansion(search, macros, own_code)
    expansion.write_file(root)
    own = {inclusion.header for inclusion in root.walk() if not inclusion.header.is_library}
    keeps_long_long = any(declares_long_long_int64(condensed(header.text)) for header in own)
    return (_KEEP_LONG_LONG if keeps_long_long else "") + "".join(expansion.parts)


class _Expansion:
    def __init__(self, search: SearchPath, macros: HostMacros, own_code: bool) -> None:
        self._macros = macros
        self._renamed: set[str] = set()
        self._search = search
        self._own_code = own_code
        self.parts: list[str] = []
        self._size = 0
        # The guarded files that every compile has read by now, and where each enclosing branch began.
        self._surely_read: dict[Header, None] = {}
        self._branch_starts: list[int] = []

    def write_file(self, inclusion: Inclusion) -> None:
        header = inclusion.header
        if header.guard or header.once:
            self._surely_read[header] = None
        name, shift = quoted(header.label), 0
        self._write(f"#line 1 {name}\n")
        # A #line mark in a skipped branch is skipped too, so each branch that encloses one needs another after it.
        depth = marked_depth = position = 0
        for index, directive in enumerate(header.directives):
            self._write_code(header, header.text[position : directive.start])
            position, keyword = directive.end, directive.keyword
            needs_mark = False
            if keyword in INCLUDES:
                needs_mark = self._write_include(inclusion, index)
            elif is_pragma_once(directive):
                # As _Pragma, it may stand in the middle of a line.
                self._write(f"\n#define {header.once}\n")
                needs_mark = True
            else:
                self._write_directive(header, index)
            marked_depth = depth if needs_mark else marked_depth
            if keyword in OPENERS:
                depth += 1
            elif keyword in ALTERNATIVES or keyword == "endif":
                needs_mark = depth <= marked_depth
                depth -= keyword == "endif"
                marked_depth = min(marked_depth, depth)
            elif keyword == "line" and (own_mark := _LINE.match(directive.operand)):
                name, shift = own_mark[2] or name, int(own_mark[1]) - directive.next_line
            if not header.is_guard(index):
                self._track_branches(keyword)
            if needs_mark:
                self._write(f"#line {directive.next_line + shift} {name}\n")

    def _track_branches(self, keyword: str) -> None:
        if (keyword in ALTERNATIVES or keyword == "endif") and self._branch_starts:
            start = self._branch_starts.pop()
            while len(self._surely_read) > start:
                self._surely_read.popitem()
        if keyword in OPENERS or keyword in ALTERNATIVES:
            self._branch_starts.append(len(self._surely_read))

    def _write_code(self, header: Header, code: str) -> None:
        if header.is_library:
            self._write(self._macros.in_code(condensed(code)))
        else:
            self._write(code if self._own_code else "\n" * code.count("\n"))

    def _write_directive(self, header: Header, index: int) -> None:
        directive = header.directives[index]
        operand = self._search.has_include.answered(directive, header)
        newlines = "\n" * (directive.next_line - directive.line)
        if not header.is_library:
            self._renamed.update(renamed_by(directive))
        elif directive.keyword == "define":
            operand = self._macros.in_definition(operand)
        if directive.keyword == "error" and not (header.is_library or self._own_code):
            self._write(newlines)
        elif newlines and (header.is_library or operand != directive.operand):
            self._write(f"#{directive.keyword} {operand}".rstrip() + newlines)
        else:
            self._write(header.text[directive.start : directive.end])

    def _write_include(self, inclusion: Inclusion, index: int) -> bool:
        """Write what stands for an #include, and tell whether the lines after it have moved."""
        header = inclusion.header
        directive = header.directives[index]
        if not header.is_library:
            for comment in comments(header.text[directive.start : directive.end]):
                self._write(f"{comment}\n")
        computed = inclusion.computed.get(index, "")
        if computed:
            self._write(_same_name_check(directive, computed))
        if child := inclusion.children.get(index):
            once = child.header.once
            self._write(f"#ifndef {once}\n" if once else "")
            if child.header.is_library and not header.is_library:
                self._write(self._macros.ahead_of(child, self._renamed))
            self.write_file(child)
            self._write("#endif\n" if once else "")
            return True
        name = computed or header_name(directive.operand)
        target = self._search.find(name, header, directive.keyword) if name else None
        if target in self._surely_read:
            self._write("\n" * (directive.next_line - directive.line))
            return bool(computed) or not header.is_library
        # No compile that was traced needs this file here. Any other must not go on without it.
        reason = inclusion.refusals.get(index) or f"{name or directive.operand} is not in this bundle; {_REMEDY}"
        self._write(f"#if {target.is_unread if target else 1}\n#line {directive.line}\n")
        self._write(f"#error {quoted(f'cudashim: {reason}')}\n#endif\n")
        return True

    def _write(self, text: str) -> None:
        self._size += len(text)
        if self._size > MAX_CHARACTERS:
            raise CudashimError(f"{self._search.source.label}: the bundle would exceed {MAX_CHARACTERS >> 20} MiB")
        self.parts.append(text)


def _same_name_check(include: Directive, name: str) -> str:
    """Return directives that stop a compile in which a computed include names another header.

    It may stand anywhere, so only directives will do. System V's #assert is the one way for #if to compare text.
    """
    spelled = '"' + re.sub(r'[\\"]', r"\\\g<0>", name) + '"'
    message = quoted(f"cudashim: {include.operand} was {name} when this was bundled; {_REMEDY}")
    return (
        f"{_DEFINE_IS_BUNDLED}#assert __cudashim({spelled})\n"
        f"#if !__CUDASHIM_IS_BUNDLED({SPELL}({include.operand}))\n#line {include.line}\n#error {message}\n#endif\n"
        "#unassert __cudashim\n"
    )
