"""Run a function in a child process, so that a crash in C code becomes an error."""

from __future__ import annotations

import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar

from cudashim.system.errors import CudashimError

T = TypeVar("T")


def in_child(what: str, function: Callable[[], T]) -> T:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(function(), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            answer = pipe.read()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status:
        raise CudashimError(f"{what} crashed: {signal.strsignal(-status) if status < 0 else f'exit status {status}'}")
    result: T = pickle.loads(answer)
    return result
