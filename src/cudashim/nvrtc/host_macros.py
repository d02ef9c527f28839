"""Keeping the host program's macros out of the CUDA headers.

A host program puts its macros, such as TILE_SIZE, in front of the whole bundle, and CUB has variables of such names.
Nobody knows those macros when bundling, and NVRTC has no push_macro. So the headers' code spells such a name
`_H_TILE_SIZE`, and a macro turns that back into TILE_SIZE unless the host program has taken the name.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from cudashim.compilers.source_text import Directive, condensed, header_name
from cudashim.nvrtc.has_include import definition
from cudashim.nvrtc.header import ALTERNATIVES, INCLUDES, OPENERS, Header
from cudashim.nvrtc.inclusion import Inclusion

_PREFIX = "_H_"
_TOKEN = re.compile(
    r"""
      \w*R"(?P<delimiter>[^\s()\\"]{0,16})\(.*?\)(?P=delimiter)"
    | \w*"(?:[^"\\\n]|\\.)*"\w*
    | \d[\w.']*
    | \w*'(?:[^'\\\n]|\\.)*'
    | \#\#\s*\w+ | \w+(?=\s*\#\#)   # What ## pastes is only part of a name.
    | (?P<name>\w+)
    """,
    re.VERBOSE | re.DOTALL,
)
_RESERVED = re.compile(r"_[_A-Z]")
_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class co_await
co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default defined delete
do double dynamic_cast else enum explicit export extern false final float for friend goto if inline int long mutable
namespace new noexcept not not_eq nullptr operator or or_eq override private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_VECTOR_MEMBERS = "x y z w"
_RENAMING = re.compile(r"(\w*[a-z]\w*)\s+[A-Za-z_]\w*")
_CALL_OR_BRACKET = re.compile(r"(\w*)\s*\(|\)")


class HostMacros:
    def __init__(self, root: Inclusion, built_in: Callable[[set[str]], set[str]]) -> None:
        """`built_in` returns those of some names that NVRTC itself declares or defines."""
        libraries = {inclusion.header for inclusion in root.walk() if inclusion.header.is_library}
        macros = _Macros([directive for header in libraries for directive in header.directives])
        fixed = {*_KEYWORDS.split(), *_VECTOR_MEMBERS.split(), *macros.bodies, *macros.settings()}
        self._words: dict[Header, set[str]] = {}
        for header in libraries:
            self._words[header] = set()
            for code, parameters in _code_of(header):
                self._words[header] |= _names(code) - parameters
                fixed |= macros.taken_literally(code) - parameters
        names = {name for words in self._words.values() for name in words - fixed if not _RESERVED.match(name)}
        self._respelled = names - built_in(names) if names else names

    def ahead_of(self, library: Inclusion, renamed: set[str]) -> str:
        """Return the macros that give their names back to a CUDA header and all that it includes."""
        used = set().union(*(self._words[one.header] for one in library.walk() if one.header.is_library))
        return "".join(
            ("#if 1\n" if name in renamed else f"#ifndef {name}\n") + f"#define {_PREFIX}{name} {name}\n#endif\n"
            for name in sorted(used & self._respelled)
        )

    def in_code(self, code: str, parameters: Collection[str] = ()) -> str:
        def spelled(token: re.Match[str]) -> str:
            name = token["name"]
            return _PREFIX + name if name in self._respelled and name not in parameters else token[0]

        return _TOKEN.sub(spelled, code)

    def in_definition(self, operand: str) -> str:
        head, parameters, body = definition(operand)
        return head + self.in_code(body, parameters)


def renamed_by(directive: Directive) -> list[str]:
    """Return the name that a directive such as `#define half cuda_half` means the next header to see changed."""
    match = _RENAMING.fullmatch(directive.operand) if directive.keyword == "define" else None
    return [match[1]] if match else []


class _Macros:
    """Knows the macros that the CUDA headers define and test."""

    def __init__(self, directives: list[Directive]) -> None:
        self.bodies: dict[str, set[str]] = {}
        self._tested: set[str] = set()
        # These paste or quote an argument as it is spelled. What `assert` quotes is only a message.
        self._literal: set[str] = set()
        aliases = []
        for directive in directives:
            keyword, operand = directive.keyword, directive.operand
            if keyword == "define":
                head, parameters, body = definition(operand)
                name = head.partition("(")[0]
                self.bodies.setdefault(name, set()).update(_names(body) - parameters)
                self._literal.update([name] if "#" in body and name != "assert" else [])
                aliases.append((name, body.strip()))
            elif keyword in OPENERS or keyword in ALTERNATIVES or (keyword in INCLUDES and not header_name(operand)):
                self._tested |= _names(operand)
        while more := {name for name, body in aliases if body in self._literal} - self._literal:
            self._literal |= more

    def settings(self) -> set[str]:
        """Return the names that steer the headers, as NDEBUG does."""
        found = set(self._tested)
        while more := set().union(*(self.bodies.get(name, ()) for name in found)) - found:
            found |= more
        return found

    def taken_literally(self, code: str) -> set[str]:
        """Return the names in some code that must keep their spelling, because a macro pastes or quotes them."""
        found: set[str] = set()
        starts: list[int | None] = []
        for bracket in _CALL_OR_BRACKET.finditer(_TOKEN.sub(lambda token: token["name"] or "0", code)):
            if bracket[0] != ")":
                starts.append(bracket.end() if bracket[1] in self._literal else None)
            elif starts and (start := starts.pop()) is not None:
                found |= _names(bracket.string[start : bracket.start()])
        return found


def _code_of(header: Header) -> Iterator[tuple[str, set[str]]]:
    """Yield a header's code, and then the body of each of its macros with that macro's parameters."""
    starts = [0, *(directive.end for directive in header.directives)]
    yield "".join(condensed(header.text[start : one.start]) for start, one in zip(starts, header.directives)), set()
    for directive in header.directives:
        if directive.keyword == "define":
            _, parameters, body = definition(directive.operand)
            yield body, parameters


def _names(code: str) -> set[str]:
    return {name for _, name in _TOKEN.findall(code) if name}
