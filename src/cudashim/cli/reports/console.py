"""The pieces that all reports are made of."""

from __future__ import annotations

import os
import re
import textwrap
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from cudashim.diagnosis.finding import CUDASHIM, NOBODY, USER
from cudashim.diagnosis.pasting import short_path

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from cudashim.system.machine import Machine

GOOD, BAD, CAUTION, QUIET = "green", "red", "yellow", "dim"
_SECTIONS = {USER: ("You must fix this", BAD), CUDASHIM: ("cudashim fixes this", CAUTION), NOBODY: ("Notes", "")}


def text(content: str, style: str = "") -> Text:
    """Bytes that are not text, and control characters, are shown as escapes."""
    if not content.isprintable():
        decoded = os.fsencode(content).decode(errors="backslashreplace")
        content = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in decoded)
    return Text(content, style, overflow="fold")


class Cell:
    """Lines for a table. One that does not fit breaks after a slash or a space."""

    def __init__(self, *lines: Text | None) -> None:
        self.lines = [line for line in lines if line]

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        width = max((line.cell_len for line in self.lines), default=0)
        return Measurement(min(width, 8), width)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for line in self.lines:
            filled = ""
            for piece in re.findall(r"[^/ ]*[/ ]|[^/ ]+", line.plain):
                if filled.strip(" /") and cell_len(filled + piece.rstrip()) > options.max_width:
                    yield Text(filled.rstrip(), line.style, overflow="fold")
                    filled = " "
                filled += piece
            yield Text(filled, line.style, overflow="fold")


def table(*headings: str) -> Table:
    """A heading that starts with ">" is for a narrow column of numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for heading in headings:
        narrow = heading.startswith(">")
        result.add_column(heading.lstrip(">"), justify="right" if narrow else "left", no_wrap=narrow, overflow="fold")
    return result


class Report:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        # rich would keep bold under NO_COLOR, and obey FORCE_COLOR in a pipe.
        self.console = Console(highlight=False, color_system="auto" if is_styled(machine, 1) else None)
        self._started = False

    def path(self, path: str) -> str:
        """As short as it can be and still name the file."""
        short = short_path(path, self._machine.cwd)
        home = self._machine.getenv("HOME").rstrip("/")
        return f"~{short[len(home) :]}" if home and short.startswith(f"{home}/") else short

    def heading(self, title: str, style: str = "") -> None:
        self.gap()
        self.console.print(text(title, f"bold {style}"))

    def gap(self) -> None:
        if self._started:
            self.console.line()
        self._started = True

    def say(self, content: str, style: str = "", indent: int = 0, label: str = "") -> None:
        """Wrap at spaces only, so that a long path can still be copied and searched for. `label` is in the margin."""
        self._started = True
        room = max(self.console.width - indent, 1)
        margin = f"  {label}".ljust(indent) if label else " " * indent
        for line in textwrap.wrap(text(content).plain, room, break_long_words=False, break_on_hyphens=False):
            self.console.print(Text(margin + line, style), soft_wrap=True)
            margin = " " * indent

    def show(self, content: Table) -> None:
        self._started = True
        self.console.print(content)

    def commands(self, commands: Iterable[str], indent: int = 4) -> None:
        """No line break is put into them: the terminal wraps, and a copy gets them whole."""
        for command in commands:
            self.console.print(Text(" " * indent + command, "cyan"), soft_wrap=True)

    def findings(self, findings: list[dict[str, Any]]) -> None:
        for fixer, (title, style) in _SECTIONS.items():
            by_remedy: dict[tuple[str, ...], list[str]] = {}
            for finding in (finding for finding in findings if finding["fixer"] == fixer):
                by_remedy.setdefault((finding["advice"], *finding["remedy"]), []).append(finding["summary"])
            for number, ((advice, *remedy), summaries) in enumerate(by_remedy.items()):
                if number:
                    self.gap()
                else:
                    self.heading(title, style)
                for line in (*summaries, advice):
                    self.say(line, indent=2)
                self.commands(remedy)


def is_styled(machine: Machine, descriptor: int) -> bool:
    return os.isatty(descriptor) and not machine.getenv("NO_COLOR")
