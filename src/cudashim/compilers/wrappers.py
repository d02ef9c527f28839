"""How long the answer of a probe holds when the compiler is a wrapper, such as mpicxx or Spack's.

A real compiler's answer follows from its files and a few known variables. A wrapper may follow any variable, the
working directory, and any file that it names.
"""

from __future__ import annotations

import os

from cudashim.compilers.lookup import which
from cudashim.compilers.names import is_compiler
from cudashim.system.cache import EVERY_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.system.machine import Machine

_MAX_SCRIPT_BYTES = 1 << 18
_MAX_DEPTH = 4
_LINKERS = frozenset(["ld", "lld", "gold", "mold"])


def is_steady(machine: Machine, program: str, depth: int = 0) -> bool:
    """Tell whether a program is a real compiler or linker, or a script that only execs one with fixed words."""
    text = machine.text(program, 512)
    if text.startswith("\x7fELF"):
        real = machine.real(program)
        return is_compiler(real) or not _LINKERS.isdisjoint(os.path.basename(real).replace(".", "-").split("-"))
    lines = [words for line in text.splitlines() if (words := line.split()) and not words[0].startswith("#")]
    if len(lines) != 1 or len(text) == 512 or depth > _MAX_DEPTH:
        return False
    first, *words = (word for word in lines[0] if word != '"$@"')
    fixed = first == "exec" and bool(words) and set("$`'\"\\;|&<@~*").isdisjoint("".join(words))
    return fixed and words[0].startswith("/") and is_steady(machine, words[0], depth + 1)


def depend_on(machine: Machine, program: str) -> None:
    """Make what `machine` caches depend on all that may change a program's answers."""
    real = machine.real(program)
    prefix = os.path.dirname(os.path.dirname(real))
    for path in (program, os.path.dirname(real), f"{prefix}/conda-meta"):
        machine.watch(path)
    if is_steady(machine, program):
        return
    machine.getenv(EVERY_VARIABLE)
    for name in machine.ending(f"{prefix}/share/openmpi", "-wrapper-data.txt"):  # Its wrapper is a binary.
        machine.watch(f"{prefix}/share/openmpi/{name}")
    _watch_named_files(machine, program, dict(machine.environ), {real}, 0)


def _watch_named_files(machine: Machine, script: str, variables: dict[str, str], seen: set[str], depth: int) -> None:
    text = machine.text(script, _MAX_SCRIPT_BYTES)
    if "\0" in text or depth > _MAX_DEPTH:
        return
    here = os.path.dirname(machine.real(script))
    for word in dict.fromkeys(_words(text, variables)):
        # What stands before the word may be the script's own directory, as in `$(dirname "$0")/settings`.
        paths = [word, f"{here}/{word}", f"{here}/../{word}", *filter(None, [which(machine.unwatched(), word)])]
        for path in paths if word.strip("./") else ():
            if path.startswith(("/dev/", "/proc/")) or machine.is_dir(path):
                continue
            if "/" in word or "." in word or machine.is_file(path):
                machine.watch(path)
            if machine.is_file(path) and machine.real(path) not in seen:
                seen.add(machine.real(path))
                _watch_named_files(machine, path, variables, seen, depth + 1)


def _words(text: str, variables: dict[str, str]) -> Iterator[str]:
    """Yield the words of a script that could be paths, with variables replaced as far as its assignments show."""
    import re

    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[3]) or match[2] or ""

    for line in re.sub(r"(?m)^\s*#.*", "", text).replace('"', "").replace("'", "").splitlines():
        expanded = re.sub(r"\$\{(\w+)(?::?[-=]([^}]*))?\}|\$(\w+)", value, line)
        variables.update(re.findall(r"(\w+)=(/[^\s;]*)", expanded))
        for word in re.findall(r"[^\s=:;,()<>|&`{}\[\]\\$*?!#]+", expanded):
            yield variables.get("HOME", "") + word[1:] if word.startswith("~/") else word.removeprefix("-I").lstrip("@")
