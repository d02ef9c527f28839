"""A progress bar on a terminal, once work has taken long enough to need one."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from rich.progress import Progress

    from cudashim.system.machine import Machine

_PATIENCE_SECONDS = 0.3
_REDRAW_SECONDS = 0.1


@contextmanager
def progress(machine: Machine, title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done."""
    bar: Progress | None = None
    done = 0
    due = time.monotonic() + _PATIENCE_SECONDS if os.isatty(2) else float("inf")

    def advance(amount: int) -> None:
        nonlocal bar, done, due
        done += amount
        if time.monotonic() >= due:
            bar = bar or _started(machine, title, total)
            bar.update(bar.task_ids[0], completed=done, refresh=True)
            due = time.monotonic() + _REDRAW_SECONDS

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


def _started(machine: Machine, title: str, total: int) -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    from cudashim.cli.reports.console import is_styled

    console = Console(stderr=True, color_system="auto" if is_styled(machine, 2) else None)
    bar = Progress(console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    bar.add_task(title, total=total)
    bar.start()
    return bar
