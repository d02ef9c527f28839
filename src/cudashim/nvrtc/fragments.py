"""The signs that errors come from what a host program adds at run time: macros, types and pasted text."""

from __future__ import annotations

import re

from cudashim.compilers.source_text import condensed
from cudashim.nvrtc.diagnostics import Diagnostic
from cudashim.nvrtc.search import SearchPath

_UNDEFINED = re.compile(r'identifier "(\w+)" is undefined|^(\w+) is not a template')
_NEEDS_HOST = re.compile(
    r"#error directive: (?!\"cudashim)"
    r"|must be a class or namespace name|name must be a namespace name"
    r"|function call is not allowed in a constant expression|division by zero"  # undefined macros in an #if
    r"|has no storage class or type specifier|explicit type is missing"  # a macro in front of a declaration
)
_STATEMENT_OUTSIDE_FUNCTION = "expected a declaration"
_LOCAL_OUTSIDE_FUNCTION = "is considered a host variable"
_PLACEHOLDER = re.compile(r"[$@`]|\{\{\s*[A-Za-z_%]|\{%|<%|%\(\w+\)[a-z]|(?<![\w)\]\s])\s?%[sdfg]\b|\{[A-Za-z_]\w*\}")
_MACRO_LIKE = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_DECLARED = re.compile(r"\b(?:define|int|unsigned|size_t|bool|float|double|auto|typename|class|struct|using)\s+(\w+)")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def undefined_names(errors: list[Diagnostic]) -> list[str]:
    matches = (_UNDEFINED.search(error.message) for error in errors)
    return list(dict.fromkeys(match[1] or match[2] for match in matches if match))


def host_would_cure(errors: list[Diagnostic], search: SearchPath) -> bool:
    """Tell whether the host program could cure the first error. Any later one may only follow from it."""
    first = next((error for error in errors if _LOCAL_OUTSIDE_FUNCTION not in error.message), errors[0])
    on_line = [error for error in errors if (error.file, error.line) == (first.file, first.line)]
    if undefined_names(on_line) or any(_NEEDS_HOST.search(error.message) for error in on_line):
        return True
    header = next((header for header in search.headers if header.label == first.file), None)
    if not header or header.is_library:
        return False
    # A missing token is noticed at the next one, so the line before counts too.
    lines = [line for line in condensed(header.text).split("\n")[: first.line] if line]
    if not lines:
        return False
    if first.message == _STATEMENT_OUTSIDE_FUNCTION and not lines[-1].startswith("}"):
        return True
    code = _STRING.sub("", "\n".join(lines[-1:] if len(lines) < 2 or lines[-2][-1] in ";{}" else lines[-2:]))
    if _PLACEHOLDER.search(code):
        return True
    unknown = set(_MACRO_LIKE.findall(code))
    for other in search.headers:
        if unknown:
            unknown.difference_update(_DECLARED.findall(other.text))
    return bool(unknown)
