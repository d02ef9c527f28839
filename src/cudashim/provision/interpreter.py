"""The Python that a build command will use, whether or not its environment is active."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from cudashim.compilers.lookup import which
from cudashim.compilers.probe import ask
from cudashim.cuda.environments import active_python
from cudashim.system.machine import Machine

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_INSTALLER = re.compile(r"pip[\d.]*|uv")
# The first entry of the path is the working directory, which may be PyTorch's own source.
_DESCRIBE = "import sys; print('', sys.executable, sys.prefix, *filter(None, sys.path), '', sep='\\0')"


class Interpreter(NamedTuple):
    path: str
    prefix: str
    sites: list[str]
    # Whether the build is likely to be for it. A system's Python may only happen to be on PATH.
    is_target: bool


def interpreter_for(machine: Machine, command: list[str]) -> Interpreter | None:
    """Return the Python that a command runs or installs for, or else this shell's."""
    named = _named_by(machine, command)
    python = named or active_python(machine)
    if not python:
        return None
    status, output = ask(machine, [machine.absolute(python), "-B", "-c", _DESCRIBE])
    fields = output.split("\0")[1:-1]
    if status or len(fields) < 2:
        return None
    path, prefix, *sites = fields
    is_environment = machine.among(prefix, frozenset(["pyvenv.cfg", "conda-meta"]))
    return Interpreter(path, prefix, list(filter(machine.is_dir, sites)), bool(named or is_environment))


def _named_by(machine: Machine, command: list[str]) -> str | None:
    while command and (os.path.basename(command[0]) in ("env", "nice", "time") or re.match(r"\w+=", command[0])):
        command = command[1:]
    program = which(machine, command[0]) if command else None
    if not program:
        return None
    name = os.path.basename(program)
    if _INSTALLER.fullmatch(name) or command[1:3] == ["-m", "pip"]:
        words = [part for word in command for part in word.split("=", 1)]
        told = [value for option, value in zip(words, words[1:]) if option in ("--python", "-p")]
        if name == "uv":
            told += [machine.getenv(variable) for variable in ("UV_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")]
            told += [f"{folder}/.venv" for folder in machine.ancestors(".")]
        for path in (f"{value}{inside}" for value in filter(None, told) for inside in ("", "/bin/python")):
            if (found := which(machine, path)) and machine.is_program(found):
                return found
    if _PYTHON.fullmatch(name):
        return program
    if _INSTALLER.fullmatch(name) or name.endswith(".py"):
        # pip starts with /bin/sh where its Python's path is long or has a space, and then names it on the next line.
        start = re.match(r"#! *(/\S+)(?:\n'''exec' ([\"']?)(.*?)\2 \"\$0\")?", machine.text(program, 4096))
        if start and _PYTHON.fullmatch(os.path.basename(start[3] or start[1])):
            return start[3] or start[1]
        return active_python(machine)
    return None
