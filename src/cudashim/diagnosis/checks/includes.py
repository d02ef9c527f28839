"""The headers that a source is certain to include, found without running the preprocessor."""

from __future__ import annotations

import os
import re
from collections import deque
from typing import TYPE_CHECKING

from cudashim.diagnosis.components import holder_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_MAX_FILES = 3000
_MAX_BYTES = 1 << 20
_COMMENT = re.compile(r"//[^\n]*|/\*(?:.*?\*/|.*)", re.S)
_DIRECTIVE = re.compile(r'^[ \t\ufeff]*#[ \t]*(if\w*|endif|define|include)\b[ \t]*([<"]?)([^>"\s]*)', re.M)


def unresolved_includes(compile: Compile) -> Iterator[tuple[str, str]]:
    """(header, the file that includes it) for each unconditional #include that nothing satisfies."""
    machine, plan = compile.machine, compile.plan
    quoted = plan.command.quoted if plan.command else []
    # The compiler's and the toolkit's own headers are many, and need no library.
    closed = {directory.path for directory in plan.after if directory.mention.built_in or "toolkit" in directory.groups}
    pending = deque(plan.sources)
    seen = set(map(machine.identity, pending))
    while pending and len(seen) < _MAX_FILES:
        path = pending.popleft()
        if not machine.is_file(path) or not os.access(machine.absolute(path), os.R_OK):
            continue
        for bracket, header in _certain_includes(machine.read(path, _MAX_BYTES).decode(errors="replace")):
            beside = [os.path.dirname(path) or ".", *quoted] if bracket == '"' else []
            folder = holder_of(machine, beside, header) or compile.holder(header)
            if folder is None:
                yield header, path
            elif folder not in closed and (identity := machine.identity(f"{folder}/{header}")) not in seen:
                seen.add(identity)
                pending.append(f"{folder}/{header}")


def _certain_includes(text: str) -> Iterator[tuple[str, str]]:
    directives = _DIRECTIVE.findall(_COMMENT.sub(" ", text))
    guarded = [name for name, _, _ in directives[:2]] == ["ifndef", "define"] and directives[0][2] == directives[1][2]
    depth = -guarded
    for name, bracket, header in directives:
        depth += name.startswith("if") - (name == "endif")
        if name == "include" and bracket and depth <= 0:
            yield bracket, header
