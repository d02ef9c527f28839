"""`run` answers the exec hook itself, which saves each compile the start of a Python.

It uses the launcher's planner and cache. Whatever it cannot answer at once, or for a process that may see other
files than it does, it declines by closing the connection, and the hook then starts the launcher.
"""

from __future__ import annotations

import json
import os
import socket
import struct
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from cudashim.launch import log, plans
from cudashim.launch.process import as_environment
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.launch.log import Record

# The hook's message: its kind, an exit status, the number of arguments, and which files "/" and "." are to it.
_HEADER = struct.Struct("=c6Q")
_ANSWER = struct.Struct("=3I")
_CREDENTIALS = struct.Struct("=3i")
_CALL = b"C"
# Answers are quick, so more threads would only take turns. A caller that stalls holds up one.
_THREADS = 3
_PATIENCE = struct.pack("@ll", 2, 0)


class Exit(NamedTuple):
    """A compiler that is about to exit, and waits until we have looked."""

    status: int
    program: str
    argv: list[str]
    environ: dict[str, str]
    cwd: str


class Server:
    def __init__(self, on_call: Callable[[Record], None], on_exit: Callable[[Exit], None]) -> None:
        self._on_call = on_call
        self._on_exit = on_exit
        # An abstract address goes with the process, however that ends.
        self.address = f"cudashim-{os.urandom(12).hex()}"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self.address}")
        self._socket.listen(4096)
        self._view = _identity("/"), _mount_namespace("self")
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(_THREADS)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Take no more calls, and finish those that have arrived."""
        self._socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(5)
        self._socket.close()

    def _serve(self) -> None:
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            try:
                self._handle(connection)
            except Exception:  # The launcher will meet the same trouble, and say so where the build can see it.
                pass
            finally:
                connection.close()

    def _handle(self, connection: socket.socket) -> None:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, uid, _ = _CREDENTIALS.unpack(credentials)
        if uid != os.geteuid():
            return
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _PATIENCE)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _PATIENCE)
        message = b"".join(iter(lambda: connection.recv(1 << 17), b""))
        if message.startswith(log.RECORD):
            self._on_call(json.loads(message[len(log.RECORD) :]))
            return
        kind, status, count, *files = _HEADER.unpack_from(message)
        cwd, program, *words = os.fsdecode(message[_HEADER.size : -1]).split("\0")
        if (tuple(files[:2]), _mount_namespace(str(pid))) != self._view or tuple(files[2:]) != _identity(cwd):
            return
        argv, environ = words[:count], as_environment(words[count:])
        if kind == _CALL:
            self._answer(connection, [environ["CUDASHIM_HOOK"], plans.HOOKED, program, *argv], environ, cwd)
        else:
            ended = Exit(status, program, argv, environ, cwd)
            threading.Thread(target=self._look, args=(connection.dup(), ended), daemon=True).start()

    def _answer(self, connection: socket.socket, argv: list[str], environ: dict[str, str], cwd: str) -> None:
        if environ.get("CUDASHIM_LOG", "").startswith(("/dev/", "/proc/")):
            return
        machine = Machine(environ, cwd)
        machine.hurried = True
        plan = plans.recall(argv, environ, cwd, machine.take_time)
        if plan is None:
            from cudashim.launch.prepare import prepare

            plan = prepare(machine, argv)
        program, command, _ = plans.apply(plan, argv, {})
        record = log.record_of(plan, argv, command, environ, cwd)
        variables = {**plan["variables"], **log.wanted_by_run(record)}
        changes = [name if value is None else f"{name}={value}" for name, value in variables.items()]
        text = os.fsencode("\0".join([program, *command, *changes, ""]))
        if len(text) <= 256 << 10:  # The hook keeps the answer on its stack.
            log.write(record, environ)
            connection.sendall(_ANSWER.pack(len(text), len(command), len(changes)) + text)
            self._on_call(record)

    def _look(self, connection: socket.socket, ended: Exit) -> None:
        with connection:
            self._on_exit(ended)


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _mount_namespace(pid: str) -> str:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt")
    except OSError:
        return ""
