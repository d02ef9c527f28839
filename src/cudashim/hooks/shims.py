"""Installing shim directories."""

from __future__ import annotations

import os
import shlex
import sys

from cudashim.hooks.companions import companions, toolkit_parts
from cudashim.installation import PACKAGE, data_file
from cudashim.launch.stand_ins import ROOT_LINK
from cudashim.parse.host import BACKENDS
from cudashim.store.artifacts import digest, ensure_file, ensure_link, place
from cudashim.store.cache import listing
from cudashim.store.machine import Machine
from cudashim.toolchain.ambient import toolkit_of_nvcc
from cudashim.toolchain.lookup import (
    FOLLOWING,
    LAST_SEEN,
    LAUNCHER,
    PINNED,
    USUAL_NAMES,
    family_of_name,
    find_compiler,
    path_directories,
)

# Older kernels cut a "#!" line here.
_MAX_INTERPRETER_LINE = 127


def compilers_on_path(machine: Machine) -> dict[str, str]:
    """Each compiler name on PATH, and the real compiler behind it."""
    names = {name for folder in path_directories(machine) for name in listing(folder) if family_of_name(name)}
    found = {name: find_compiler(machine, name) for name in sorted(names - set(BACKENDS))}
    return {name: machine.absolute(compiler.path) for name, compiler in found.items() if compiler}


def general_shims(machine: Machine) -> str:
    """One directory per installation, for a PATH that may later gain any of the usual compilers."""
    compilers = compilers_on_path(machine)
    return _install(machine, "", [*USUAL_NAMES, *compilers], LAST_SEEN, compilers)


def exact_shims(machine: Machine, compilers: dict[str, str], tools: dict[str, str]) -> list[str]:
    """Directories with shims for just these programs: one for each directory of compilers, nvcc's first.

    A build that looks for clang must not find a shim with nothing behind it, and a CMakeCache.txt that
    names one of these shims must keep getting the compiler that it was configured with.
    """
    by_folder: dict[str, dict[str, str]] = {}
    for name in sorted(compilers, key=lambda name: name != "nvcc"):
        by_folder.setdefault(os.path.dirname(compilers[name]), {})[name] = compilers[name]
    (home, programs), *others = by_folder.items() or [("", {})]
    return [_stand_in(machine, *group) for group in [(home, {**programs, **tools}), *others]]


def shim_for(machine: Machine, compiler: str) -> str:
    """One word that always runs this compiler through cudashim."""
    home, name = os.path.split(compiler)
    return f"{_stand_in(machine, home, {name: compiler})}/{name}"


def shim_following(machine: Machine, variable: str, nvcc: str) -> str:
    """A shim for the toolkit that a variable names at the time of the compile; failing that, for `nvcc`."""
    return _install(machine, f"/{digest(nvcc)}/{FOLLOWING}{variable}", ["nvcc"], PINNED, {"nvcc": nvcc}) + "/nvcc"


def backend_shims(machine: Machine) -> str:
    """For COMPILER_PATH: a gcc that is called by its full path still looks there for cc1 and cc1plus."""
    return _install(machine, "/gcc-backends", list(BACKENDS), PINNED, {})


def _stand_in(machine: Machine, home: str, programs: dict[str, str]) -> str:
    """A shim directory that passes for `home`, the `bin` of an installation."""
    tools = companions(machine, list(programs.values()))
    folder = _install(machine, f"/{digest((programs, tools))}/bin", list(programs), PINNED, programs)
    toolkit = toolkit_of_nvcc(machine, programs["nvcc"]) if "nvcc" in programs else None
    links = {f"bin/{name}": path for name, path in tools.items()}
    links[ROOT_LINK] = toolkit.root if toolkit else os.path.dirname(home) or "/"
    links.update(toolkit_parts(toolkit.root) if toolkit else {})
    for name, target in links.items():
        path = f"{os.path.dirname(folder)}/{name}"
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        ensure_link(path, target)
    return folder


def _install(machine: Machine, subfolder: str, names: list[str], memory: str, compilers: dict[str, str]) -> str:
    def fill(folder: str) -> None:
        script = _script()
        os.makedirs(f"{folder}/{memory}", 0o700, exist_ok=True)
        for name, path in compilers.items():
            ensure_link(f"{folder}/{memory}/{name}", path)
        # Not links: builds run `$(realpath $(shell which nvcc))`, and a shim goes by its name.
        for name in dict.fromkeys([LAUNCHER, *names]):
            ensure_file(f"{folder}/{name}", script, 0o700)

    # By prefix, so that the path survives an upgrade and two environments do not fight over it.
    return place(machine, f"shims/{digest(os.path.realpath(sys.prefix))[:8]}{subfolder}", fill)


def _script() -> bytes:
    """The shipped script, told where its interpreter and its package are."""
    with open(data_file(f"shims/{LAUNCHER}"), encoding="utf-8") as file:
        first_line, text = file.read().split("\n", 1)
    interpreter = os.fsencode(sys.executable)
    line = b"#!" + interpreter + b" -IS"
    plain = len(line) <= _MAX_INTERPRETER_LINE and len(interpreter.split()) == 1 and interpreter.isascii()
    text = text.replace('\npackage = ""\n', f"\npackage = {PACKAGE!a}\n")
    text = text.replace("\npython=\n", f"\npython={_for_shell_and_python(interpreter)}\n")
    return (line if plain else first_line.encode()) + b"\n" + text.encode()


def _for_shell_and_python(path: bytes) -> str:
    """A shell word that can stand inside a Python string, whatever bytes the path has."""
    if all(32 <= byte < 127 and byte not in b'\\"' for byte in path):
        return shlex.quote(path.decode())
    return "$(printf '" + "".join(f"\\{byte:03o}" for byte in path) + "')"
