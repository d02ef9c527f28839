"""Running the build as a child that behaves as if the shell had started it."""

from __future__ import annotations

import os
import resource
import signal
import sys
from collections.abc import Callable

from cudashim.launch.process import become, die_quietly_on_interrupt
from cudashim.system.errors import CudashimError

_RELAYED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}


def run_child(
    program: str, argv: list[str], environ: dict[str, str], started: Callable[[], None], tick: Callable[[int], float]
) -> int:
    """Run a command, and return its exit status, or minus the signal that killed it.

    `started` may start threads, which is safe only after the fork and with these signals blocked. `tick` gets the
    command's pid from time to time, and returns the seconds until its next call.
    """
    awaited = _RELAYED | {signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, there is no status to wait for.
    die_quietly_on_interrupt()
    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGCHLD, on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            become(program, argv, environ)
        except CudashimError as error:
            print(f"cudashim: {error}", file=sys.stderr, flush=True)
            os._exit(error.status)
    started()
    while True:
        received = signal.sigtimedwait(awaited, tick(pid))
        # The terminal sends Ctrl-C to the whole group itself. Those signals come from no process.
        if received and received.si_signo in _RELAYED and (received.si_pid or received.si_signo == signal.SIGHUP):
            os.kill(pid, received.si_signo)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            while signal.sigtimedwait(awaited, 0):
                pass
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return os.waitstatus_to_exitcode(status)


def end_like_child(status: int) -> int:
    """Die of the same signal, which is how a calling shell knows to stop a loop at Ctrl-C."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status
