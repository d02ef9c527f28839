"""A precompiled header that holds other CUDA headers than the compile would read. Compilers accept it silently."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.audit.precompiled import SUFFIXES, read_precompiled
from cudashim.diagnosis.audit.records import VANISHED, Catalogue
from cudashim.diagnosis.components import release_of
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import command_line, short_path
from cudashim.plan.overlap import differ

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_INCLUDING = ("-include", "--include", "-include-pch", "--pre-include")


def check(compile: Compile) -> Iterator[Finding]:
    machine = compile.machine
    words = [word for word in compile.words if word != "-Xclang"]
    named = [value for option, value in zip(words, words[1:]) if option in _INCLUDING]
    candidates = (name if name.endswith(SUFFIXES) else name + suffix for name in named for suffix in SUFFIXES)
    for path in filter(machine.is_file, dict.fromkeys(map(machine.absolute, candidates))):
        catalogue = Catalogue(machine)
        record = read_precompiled(path, catalogue)
        for folder, name in (
            (catalogue.headers[number] for number in record.headers if number > VANISHED) if record else ()
        ):
            now = compile.holder(name)
            if now and differ(machine, now, folder, name):
                yield stale_precompiled(path, f"{folder}/{name}", release_of(machine, folder, name), machine.cwd)
                break


def stale_precompiled(path: str, header: str, release: str, cwd: str) -> Finding:
    shown = short_path(os.path.normpath(path), cwd)
    return Finding(
        "stale-precompiled-header",
        f"The precompiled header {shown} holds {header}{f' ({release})' if release else ''}. Compilers go on using"
        " it after the search order changes.",
        "Delete it, and build again under cudashim:",
        [command_line("rm", "--", shown)],
    )
