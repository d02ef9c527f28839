"""What `run` keeps of the calls that it hears of. Its memory does not grow with the build."""

from __future__ import annotations

import marshal
import os
import tempfile
import threading
from collections import Counter, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.words import gcc_file_words
from cudashim.cuda.cmake_tree import is_compiler_probe
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.intercept.ledger import Standing
    from cudashim.launch.log import Record
    from cudashim.plan.model import Fix

_KEPT = 200
_HEADER_ACTIONS = ("order", "add", "view")


class Output(NamedTuple):
    """A file that a call was about to write."""

    path: str
    # Its change time before the call; 0 if it did not exist.
    before: int
    cwd: str
    standing: Standing
    # For a link, the objects that it names and the archives that it may take.
    inputs: list[str] | None


class Tally:
    def __init__(self) -> None:
        self.compiles = self.links = 0
        self.has_strays = False
        # The calls that were edited, by the rules that acted. Of a header fix, only the source shows if it mattered.
        self.edited: Counter[tuple[str, tuple[str, ...], bool]] = Counter()
        self.header_fixes: list[Record] = []
        # The first thing that each rule did, and each warning.
        self.examples: dict[tuple[str, str], Fix] = {}
        self.warnings: dict[str, None] = {}
        self.latest: deque[Record] = deque(maxlen=_KEPT)
        self.cmake_probes: dict[str, None] = {}
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def add(self, record: Record) -> None:
        if not record["is_logged"] and record["stage"] != "link":
            return
        if record["beneath"] == "ccache" and record["stage"] == "preprocess":
            return
        fixes = [fix for fix in record["fixes"] if fix["action"] != "cache"]
        with self._lock:
            self.compiles += bool(record["sources"])
            self.links += record["stage"] == "link" and not record["sources"]
            self.latest.append(record)
            self.has_strays |= record["keeps_stray"]
            if fixes:
                self.edited[kind_of(record)] += 1
            if fixes and is_about_headers(record) and len(self.header_fixes) < _KEPT:
                self.header_fixes.append(record)
            if len(self.examples) + len(self.warnings) + len(self.cmake_probes) < _KEPT:
                self.examples.update({(fix["rule"], fix["detail"]): fix for fix in fixes})
                self.warnings.update(dict.fromkeys(record["warnings"]))
                if any(map(is_compiler_probe, record["sources"])):
                    self.cmake_probes[record["cwd"]] = None
            inputs = _link_inputs(record) if record["stage"] == "link" else None
            reordered = any(fix["action"] in ("order", "view") for fix in fixes) and bool(record["changed"])
            standing = "stray" if record["keeps_stray"] else "reordered" if reordered else "built"
            for path, before in record["outputs"].items() if record["stage"] != "preprocess" else ():
                self._spool.write(marshal.dumps((path, before, record["cwd"], standing, inputs)))

    def outputs(self) -> Iterator[Output]:
        """Yield every output so far, in order. No call may arrive meanwhile."""
        size = self._spool.tell()
        self._spool.seek(0)
        try:
            while self._spool.tell() < size:
                yield Output(*marshal.load(self._spool))
        finally:
            self._spool.seek(size)


def is_about_headers(record: Record) -> bool:
    """Tell whether a call's edits matter only if its source includes one of the headers that they concern."""
    actions = {fix["action"] for fix in record["fixes"]} - {"cache"}
    return (
        actions.issubset(_HEADER_ACTIONS)
        and "*" not in record["changed"]
        and "glibc-declarations" not in record["rules"]
    )


def kind_of(record: Record) -> tuple[str, tuple[str, ...], bool]:
    """Return "compile" or "link", the rules that acted on a call, and whether they only added directories."""
    fixes = [fix for fix in record["fixes"] if fix["action"] != "cache"]
    only_adds = all(fix["action"] == "add" for fix in fixes)
    return "compile" if record["sources"] else "link", tuple(dict.fromkeys(fix["rule"] for fix in fixes)), only_adds


def _link_inputs(record: Record) -> list[str]:
    words = list(record["command"][1:])
    for word in [word[1:] for word in words if word.startswith("@")] + [
        word for word in words if word.endswith(".rsp")
    ]:
        # Ninja deletes a response file as soon as the link is done.
        if not word.startswith(("/dev/", "/proc/")):
            words += gcc_file_words(os.fsencode(Machine({}, record["cwd"]).text(word, 1 << 24)))
    pieces = [piece for word in words for piece in (word.split(",") if word.startswith("-Wl,") else [word])]
    folders = [piece[2:] or after for piece, after in zip(pieces, [*pieces[1:], ""]) if piece.startswith("-L")]
    archives = [f"{folder}/lib{piece[2:]}.a" for piece in pieces if piece.startswith("-l") for folder in folders]
    named = [piece for piece in pieces if piece.endswith((".o", ".a", ".obj")) and not piece.startswith("-")]
    return [os.path.join(record["cwd"], path) for path in (*named, *archives)]
