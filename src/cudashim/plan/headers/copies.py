"""Views that hold copies of headers.

`#include "name"` looks beside the including file before any directory, and gcc takes a symlink's target for that
place. So to change what such an include finds, every header on the way to it has to be a copy.
"""

from __future__ import annotations

import os

from cudashim.compilers.source_text import header_name, outline, quoted, scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.system.machine import Machine


def included_beside(machine: Machine, folder: str, name: str) -> list[str]:
    """Return the files that the header `name` of an include directory finds beside itself, named likewise."""
    text = machine.text(f"{folder}/{name}")
    operands = (operand for keyword, operand in outline(text) if keyword == "include") if '"' in text else ()
    return [found for operand in operands if (found := _beside(machine, folder, name, operand))]


def leading_to(includes: dict[str, list[str]], is_target: Callable[[str], bool]) -> set[str]:
    """Return the headers that reach a target through `includes`, which maps each to `included_beside`."""
    found: set[str] = set()
    while (
        more := {name for name, others in includes.items() if any(is_target(o) or o in found for o in others)} - found
    ):
        found |= more
    return found


def copies(machine: Machine, folder: str, texts: dict[str, str], is_diverted: Callable[[str], bool]) -> dict[str, str]:
    """Return a view's files for some headers' texts.

    Each still finds what it found beside itself, except for the other copies and the names that are diverted. Those
    it finds in the view, or else by the search order.
    """
    files = {}
    for name, text in texts.items():
        text = text.removeprefix("\ufeff") + "\n"
        for directive in reversed(scan(text)):
            found = _beside(machine, folder, name, directive.operand) if directive.keyword == "include" else ""
            if found and found not in texts and not is_diverted(found):
                lines = "\n" * (directive.next_line - directive.line)
                text = f'{text[: directive.start]}#include "{folder}/{found}"{lines}{text[directive.end :]}'
        files[name] = f"#line 1 {quoted(f'{folder}/{name}')}\n{text}"
    return files


def _beside(machine: Machine, folder: str, includer: str, operand: str) -> str:
    name = header_name(operand)
    path = os.path.normpath(os.path.join(os.path.dirname(includer), name[1:-1]))
    return path if name.startswith('"') and not path.startswith("/") and machine.is_file(f"{folder}/{path}") else ""
