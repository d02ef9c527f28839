"""The headers that a source is certain to include, found without running the preprocessor."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.diagnosis.components import holder_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_MAX_FILES = 5000
_MAX_BYTES = 1 << 20
_COMMENT = re.compile(r"//[^\n]*|/\*(?:.*?\*/|.*)", re.S)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(if\w*|el\w+|endif|define|include)\b[ \t]*([^\r\n]*)")
_HEADER = re.compile(r'([<"])([^>"]+)')
_NAME = re.compile(r"\w*")
_TEST = re.compile(r"\s*(!?)\s*defined[ (]+(\w+)[ )]*")


def unresolved_includes(compile: Compile) -> Iterator[tuple[str, str]]:
    """(header, the file that includes it) for each certain #include that nothing satisfies, in order."""
    machine, plan = compile.machine, compile.plan
    quoted = plan.command.quoted if plan.command else []
    # The compiler's and the toolkit's own headers are many, and need no library.
    closed = {directory.path for directory in plan.after if directory.mention.built_in or "toolkit" in directory.groups}
    macros = _Macros(compile.words)
    holders: dict[str, str | None] = {}
    seen = set()

    def opened(path: str) -> list[tuple[str, Iterator[tuple[str, str]]]]:
        if machine.identity(path) in seen or not (machine.is_file(path) and os.access(machine.absolute(path), os.R_OK)):
            return []
        seen.add(machine.identity(path))
        return [(path, macros.certain_includes(machine.read(path, _MAX_BYTES).decode("utf-8-sig", "replace")))]

    reading = [file for source in plan.sources for file in opened(source)]
    while reading and len(seen) < _MAX_FILES:
        path, includes = reading[-1]
        bracket, header = next(includes, ("", ""))
        if not header:
            reading.pop()
            continue
        if header not in holders:
            holders[header] = compile.holder(header)
        beside = [os.path.dirname(path) or ".", *quoted] if bracket == '"' else []
        folder = holder_of(machine, beside, header) or holders[header]
        if folder is None:
            yield header, path
        elif folder not in closed:
            reading += opened(f"{folder}/{header}")


class _Macros:
    """Enough to pass include guards and switches such as PyTorch's. Any other condition counts as uncertain."""

    def __init__(self, words: list[str]) -> None:
        self._given = set(re.findall(r"(?:^|[\s,])-D\s*(\w+)", " ".join(words)))
        self._perhaps_defined = set(self._given)

    def certain_includes(self, text: str) -> Iterator[tuple[str, str]]:
        certain: list[bool] = []
        for directive, rest in _DIRECTIVE.findall("\n" + _COMMENT.sub(" ", text)):
            if directive == "include":
                if all(certain) and (header := _HEADER.match(rest)):
                    yield header[1], header[2]
            elif directive == "define":
                self._perhaps_defined.update(_NAME.findall(rest)[:1])
            elif directive.startswith("if"):
                prefix = {"ifdef": "defined ", "ifndef": "!defined "}.get(directive, "")
                certain.append(all(map(self._holds, (prefix + rest).split("&&"))))
            else:
                certain[-1:] = [] if directive == "endif" else [False]

    def _holds(self, condition: str) -> bool:
        test = _TEST.fullmatch(condition)
        if not test:
            return False
        negated, name = test.groups()
        # A reserved name may be the compiler's, unless it looks like an include guard.
        unknown = name.startswith("_") and not name.rstrip("_").endswith(("_H", "_HPP", "_CUH"))
        return name not in self._perhaps_defined and not unknown if negated else name in self._given
