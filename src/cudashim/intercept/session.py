"""One run of a build command, with `run` answering the exec hook meanwhile."""

from __future__ import annotations

import time
from collections.abc import Callable

from cudashim.intercept.child import run_child
from cudashim.intercept.server import Exit, Server
from cudashim.intercept.tally import Tally
from cudashim.intercept.watch import Watch


class Session:
    def __init__(self, program: str, argv: list[str], environ: dict[str, str], on_exit: Callable[[Exit], None]) -> None:
        """Run the command. `on_exit` hears of each compiler that fails or has linked a shared library."""
        self.started = time.time_ns()
        self.tally = Tally()
        watch, server = Watch(), Server(self.tally.add, on_exit)
        # The exit status, or minus the signal that killed the command.
        self.status = run_child(program, argv, {**environ, "CUDASHIM_RUN": server.address}, server.start, watch.tick)
        server.stop()
        self.escaped = watch.escaped
