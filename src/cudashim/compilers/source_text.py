"""Source text as the preprocessor sees it: comments, literals and directives."""

from __future__ import annotations

import re
from typing import NamedTuple

from cudashim.system.errors import UsageError

MAX_CHARACTERS = 256 * 2**20

# An unclosed comment or literal runs to the end, so that no text is scanned twice.
_COMMENT_OR_LITERAL = re.compile(
    r"""
      /\*.*?(?:\*/|\Z)
    | //[^\n\\]*(?:\\.[^\n\\]*)*(?:\n[ \t]*//[^\n\\]*(?:\\.[^\n\\]*)*)*
    | "(?<=R")([^\s()\\"]{0,16})\(.*?(?:\)\1"|\Z)
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*"?
    | '(?:(?<![0-9A-Fa-f]')|(?<=u8'))[^'\\\n]*(?:\\.[^'\\\n]*)*'?   # not the separator in 1'000
    | <(?:(?<=include<)|(?<=include\ <))[^<>\n]*>
    """,
    re.VERBOSE | re.DOTALL,
)
# In masked text, NUL stands for a newline that does not end the logical line.
_DIRECTIVE = re.compile(r"^[ \t\f\v\0]*#([^\n\\]*(?:\\\n?[^\n\\]*)*)\n", re.MULTILINE)
_DIRECTIVE_OR_ONCE = re.compile(_DIRECTIVE.pattern + r'|\b_Pragma[\s\0]*\([\s\0]*" *once *"[\s\0]*\)', re.MULTILINE)
_KEYWORD = re.compile(r"\s*(\w*)\s*(.*)", re.DOTALL)
_COMMENT = re.compile(r"/(?:/[^\n]*|\*(?:.*?\*/|.*))", re.DOTALL)
_OUTLINE = re.compile(r"\n[ \t]*#[ \t]*(\w+)[ \t]*([^\r\n]*)")
_HEADER_NAME = re.compile(r'<[^>]+>|"[^"]+"')
_NOTICE = re.compile(r"copyright|licen[cs]e", re.IGNORECASE)


class Directive(NamedTuple):
    start: int
    end: int
    line: int
    next_line: int
    keyword: str
    operand: str
    """Without comments, on one line."""
    follows: bool
    """Whether there is code between the directive before and this one."""


def read(path: str) -> str:
    """A file's text, ending in a newline. Bytes that are not UTF-8 survive `encode`."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if "\0" in text:
        raise UsageError(f"{path}: has NUL bytes, so it is binary or UTF-16; save it as UTF-8")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path}: is larger than {MAX_CHARACTERS >> 20} MiB")
    text = text if text.endswith("\n") else f"{text}\n"
    return f"{text}\n" if text.endswith("\\\n") else text


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def quoted(text: str) -> str:
    """A C string literal that is also safe inside a // comment."""
    return '"' + re.sub(r'[\\"\x00-\x1f]|(?<=\?)\?', lambda match: f"\\{ord(match[0]):03o}", text) + '"'


def scan(text: str) -> list[Directive]:
    """The directives of a text from `read`, then one with the keyword "" that stands for its end.

    _Pragma("once") counts as a directive, though it may share its line with code.
    """
    masked = _COMMENT_OR_LITERAL.sub(_mask, text)
    directives = []
    end, line = 0, 1
    for match in (_DIRECTIVE_OR_ONCE if "_Pragma" in masked else _DIRECTIVE).finditer(masked):
        line += text.count("\n", end, match.start())
        next_line = line + text.count("\n", *match.span())
        body = "pragma once" if match[1] is None else match[1]
        words = _KEYWORD.match(body.replace("\\\n", "").replace("\\\0", "").replace("\0", " "))
        assert words
        follows = _has_code(masked[end : match.start()])
        directives.append(Directive(*match.span(), line, next_line, words[1], words[2].rstrip(), follows))
        end, line = match.end(), next_line
    line += text.count("\n", end)
    return [*directives, Directive(len(text), len(text), line, line, "", "", _has_code(masked[end:]))]


def outline(text: str) -> list[tuple[str, str]]:
    """Return just the keyword and operand of each directive, ten times as fast as `scan`, as it ignores literals."""
    return _OUTLINE.findall("\n" + _COMMENT.sub(" ", text.replace("\\\n", "")))


def header_name(operand: str) -> str:
    """Return the <name> or "name" that an #include's operand starts with; empty if macros compute it."""
    match = _HEADER_NAME.match(operand)
    return match[0] if match else ""


def comments(text: str) -> list[str]:
    """Each comment, a run of // lines counting as one."""
    return [match[0] for match in _COMMENT_OR_LITERAL.finditer(text) if match[0].startswith("/")]


def notices(text: str) -> list[str]:
    return [comment for comment in comments(text) if _NOTICE.search(comment)]


def condensed(code: str) -> str:
    """Code that holds no directive, without comments and indentation, on the same lines."""
    bare = _COMMENT_OR_LITERAL.sub(_blank, code)
    if "\\\n" not in bare:
        bare = "\n".join(line.strip() for line in bare.split("\n"))
    return bare.replace("\0", "\n")


def _mask(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("/"):
        newline = "\n" if token.startswith("//") else "\0"
        return "\0".join(newline.join(" " * len(line) for line in part.split("\n")) for part in _spliced(token))
    if match[1] is not None:  # Only a raw string can hold what looks like _Pragma("once").
        token = token.replace("_Pragma", "_PRAGMA")
    return token.replace("\n", "\0")


def _spliced(comment: str) -> list[str]:
    return comment.replace("\\\n", " \0").split("\0")


def _blank(match: re.Match[str]) -> str:
    token = match[0]
    return " " + "\n" * token.count("\n") if token.startswith("/") else token.replace("\n", "\0")


def _has_code(masked: str) -> bool:
    return bool(masked.strip(" \t\f\v\n\0"))
