"""Finding the entry for one source file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.database.entries import FILE_NAME, Database
from cudashim.system.errors import UsageError

if TYPE_CHECKING:
    from cudashim.diagnosis.database.entries import Entry
    from cudashim.system.machine import Machine


def nearest_database(machine: Machine, source: str) -> str:
    """Where clangd would look, and also around the working directory."""
    for start in (".", os.path.dirname(source) or "."):
        for folder in machine.ancestors(start):
            for path in (f"{folder}/{FILE_NAME}", f"{folder}/build/{FILE_NAME}"):
                if machine.is_file(path):
                    return path
    raise UsageError(f"{source}: found no {FILE_NAME} for it; name one with --compdb")


def entries_for(machine: Machine, path: str, source: str) -> list[Entry]:
    """Those for the file that `source` names or, if there are none, for the one whose path ends that way."""
    database = Database(path)
    names = {os.path.basename(source), os.path.basename(machine.real(source))}
    namesakes = [entry for entry in database if os.path.basename(entry.fields["file"]) in names]
    exact = [entry for entry in namesakes if machine.real(entry.source) == machine.real(source)]
    similar = [entry for entry in namesakes if os.path.normpath(entry.source).endswith(f"/{source}")]
    files = sorted({machine.real(entry.source) for entry in exact or similar})
    if not files:
        raise UsageError(f"{database.path}: no entry for {source}")
    if len(files) > 1:
        raise UsageError(f"{database.path}: {source} could be {files[0]} or {files[1]}; give more of its path")
    return exact or similar
