"""The directory of downloads, in which each is whole or counts as absent.

A conda prefix cannot be moved, so it is made at its final path. A marker shows that it is ours and unfinished, and
renaming the marker finishes it. Whatever holds the lock next deletes what is unfinished.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cudashim.cuda.finder import DOWNLOADS, WHOLE
from cudashim.system.artifacts import data_directory
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine
from cudashim.system.private import make_private_directory

Say = Callable[[str], None]
_UNFINISHED = ".cudashim-unfinished"


def add(machine: Machine, name: str, fill: Callable[[str], None], say: Say) -> str:
    """Return the prefix of a download, which `fill` makes unless another process has just done so."""
    folder = f"{data_directory(machine)}/{DOWNLOADS}"
    prefix = f"{folder}/{name}"
    with _locked(folder, say):
        if not os.path.isfile(f"{prefix}/{WHOLE}"):
            os.makedirs(prefix, exist_ok=True)
            if os.listdir(prefix):
                raise CudashimError(f"{prefix} is in the way, and cudashim did not download it; move it elsewhere")
            try:
                open(f"{prefix}/{_UNFINISHED}", "x").close()
                fill(prefix)
                os.rename(f"{prefix}/{_UNFINISHED}", f"{prefix}/{WHOLE}")
            except BaseException:
                _delete(prefix)
                raise
    return prefix


def remove(prefix: str, say: Say) -> None:
    with _locked(os.path.dirname(prefix), say):
        if os.path.isfile(f"{prefix}/{WHOLE}"):
            os.rename(f"{prefix}/{WHOLE}", f"{prefix}/{_UNFINISHED}")
            _delete(prefix)


@contextmanager
def _locked(folder: str, say: Say) -> Iterator[None]:
    make_private_directory(folder)
    with open(f"{folder}.lock", "a") as lock, _signals_as_exits():
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another download to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        for name in os.listdir(folder):
            if os.path.isfile(f"{folder}/{name}/{_UNFINISHED}"):
                _delete(f"{folder}/{name}")
        yield


@contextmanager
def _signals_as_exits() -> Iterator[None]:
    """Let a process that is told to end clean up first."""
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _delete(prefix: str) -> None:
    """The marker goes last, so that a deletion that is interrupted is finished later."""
    for entry in sorted(os.scandir(prefix), key=lambda entry: entry.name == _UNFINISHED):
        (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    (os.unlink if os.path.islink(prefix) else os.rmdir)(prefix)
