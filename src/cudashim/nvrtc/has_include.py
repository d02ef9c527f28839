"""Answering __has_include, which in a bundle would find nothing."""

from __future__ import annotations

import re
from collections.abc import Callable

from cudashim.compilers.source_text import Directive
from cudashim.nvrtc.header import Header

_NAME = r'<[^<>]+>|"[^"]+"'
# Libraries wrap __has_include in macros that are named after it. Nothing else in a condition takes <...>.
_IN_MACRO = re.compile(rf"\b(?=\w*?has_include)(\w+)\s*\(\s*({_NAME})\s*\)", re.IGNORECASE)
_IN_CONDITION = re.compile(rf"\b(?=\w*?has_include|\w+\s*\(\s*<)(\w+)\s*\(\s*({_NAME})\s*\)", re.IGNORECASE)
_OPERATOR = re.compile(r"(\bdefined[\s(]*)?\b_\w*has_include(?:_next)?\b", re.IGNORECASE)
_DEFINITION = re.compile(r"(\w*)(?:\(([^()]*)\))?")
_CALL = re.compile(r"\b(\w+)\s*\(([^()]*)\)")
_NAME_ARGUMENT = re.compile(rf"(?<![^,])\s*({_NAME})\s*(?![^,])")
_WORD = re.compile(r"\w+")


class HasInclude:
    """Replaces each __has_include in a directive with 1 or 0.

    A user's macro that wraps the operator may do anything with the answer, so it stays, and is passed the 1 or 0.
    A name that reaches it by a way not seen here is then a syntax error, not a wrong answer.
    """

    def __init__(self, exists: Callable[[str, Header, str], object]) -> None:
        self._exists = exists
        # For each of the user's macros, those to which it hands its arguments.
        self._forwards: dict[str, set[str]] = {}

    def learn(self, header: Header) -> None:
        for directive in header.directives:
            if directive.keyword == "define":
                head, parameters, body = definition(directive.operand)
                callees = {name for name, passed in _CALL.findall(body) if parameters & set(_WORD.findall(passed))}
                self._forwards.setdefault(head.partition("(")[0], set()).update(callees or [body.strip()])

    def answered(self, directive: Directive, header: Header) -> str:
        """Return a directive's operand, with each __has_include answered."""
        if directive.keyword not in ("if", "elif", "define"):
            return directive.operand
        is_macro = directive.keyword == "define"
        head, parameters, body = definition(directive.operand) if is_macro else ("", set(), directive.operand)

        def answer(operator: str, name: str) -> str:
            if name.startswith("<") and parameters & set(_WORD.findall(name)):
                return name
            keyword = "include_next" if operator.lower().endswith("next") else "include"
            return "1" if self._exists(name, header, keyword) else "0"

        def wrapped(call: re.Match[str]) -> str:
            operator = self._operator_behind(call[1])
            passed = _NAME_ARGUMENT.sub(lambda name: answer(operator, name[1]), call[2]) if operator else call[2]
            return call[0] if passed == call[2] else f"{call[1]}({passed})"

        if "<" in body or '"' in body:
            body = body if header.is_library else _CALL.sub(wrapped, body)
            body = (_IN_MACRO if is_macro else _IN_CONDITION).sub(lambda call: answer(call[1], call[2]), body)
        if is_macro and not header.is_library and self._operator_behind(head.partition("(")[0]):
            body = _OPERATOR.sub(lambda name: name[0] if name[1] or self._operator_behind(name[0]) else " ", body)
        return head + body

    def _operator_behind(self, macro: str) -> str:
        """Return the __has_include that a user's macro hands its arguments to; "" if there is none."""
        reached = list(self._forwards.get(macro, ()))
        for name in reached:
            if _OPERATOR.fullmatch(name):
                return name
            reached += self._forwards.get(name, set()).difference(reached)
        return ""


def definition(operand: str) -> tuple[str, set[str], str]:
    """Return a macro's name with its parameter list, the parameters, and the body."""
    head = _DEFINITION.match(operand)
    assert head
    return head[0], set(_WORD.findall((head[2] or "").replace("...", " __VA_ARGS__"))), operand[head.end() :]
