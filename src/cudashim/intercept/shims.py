"""Shim directories: copies of our script under the compilers' names, the launcher, and a manifest."""

from __future__ import annotations

import os
import shlex
import sys

from cudashim.compilers.lookup import LAUNCHER, MANIFEST, compiler_in, find_compiler, path_directories
from cudashim.compilers.names import is_compiler, is_nvcc, stem_of
from cudashim.system.artifacts import digest, ensure_file, ensure_link, place
from cudashim.system.errors import CudashimError
from cudashim.system.installation import PACKAGE, data_file
from cudashim.system.machine import Machine
from cudashim.system.private import check_may_run

_USUAL_NAMES = ("clang", "clang++", "gcc", "g++", "cc", "c++")
# Older kernels cut a "#!" line here.
_MAX_INTERPRETER_LINE = 127


def launcher(machine: Machine) -> str:
    """Return the launcher to which the exec hook hands its calls."""
    return f"{_install(machine, 'host', {})}/{LAUNCHER}"


def shim_directory(machine: Machine, with_nvcc: bool) -> str:
    """Return a directory for a PATH that may later gain any of the usual compilers."""
    names = {name for folder in path_directories(machine) for name in machine.names(folder) if is_compiler(name)}
    names = {
        name for name in (*names, *_USUAL_NAMES, "nvcc") if stem_of(name) != "cpp" and (with_nvcc or not is_nvcc(name))
    }
    found = {name: find_compiler(machine, name) for name in sorted(names)}
    compilers = {name: machine.absolute(compiler.path) if compiler else "" for name, compiler in found.items()}
    return _install(machine, "all" if with_nvcc else "host", compilers)


def needs_nvcc(machine: Machine) -> bool:
    """Tell whether this shell's nvcc needs a shim of its own, because the one for its host compiler will not do.

    Otherwise it gets none: builds such as PyTorch's take nvcc's place on PATH for the toolkit's.
    """
    from cudashim.plan.call import resolve
    from cudashim.plan.planner import plan_call

    if find_compiler(machine, "nvcc") is None:
        return False
    host = ["-ccbin", named] if (named := compiler_in(machine, "CUDAHOSTCXX")) else []
    plain = machine.having(CUDASHIM_DISABLE="", CUDASHIM_PLANNED="")
    try:
        draft = plan_call(plain, resolve(plain, ["nvcc", *host, "-c", f"{os.devnull}/trial.cu"]))
    except CudashimError:
        return True
    nvcc = draft.toolchain and draft.toolchain.nvcc
    is_reached = nvcc and nvcc.host_is_on_path and is_compiler(nvcc.host_compiler)
    # Beneath nvcc, directories can still be ordered and added, but it is too late for anything else.
    too_late = any(fix["action"] == "compiler" or fix["rule"] == "glibc-declarations" for fix in draft.fixes)
    return not is_reached or too_late or bool(draft.policy.architectures)


def _install(machine: Machine, kind: str, compilers: dict[str, str]) -> str:
    def fill(folder: str) -> None:
        check_may_run(folder)
        script = _script(machine)
        os.makedirs(f"{folder}/{MANIFEST}", 0o700, exist_ok=True)
        for name, path in compilers.items():
            if path:
                ensure_link(f"{folder}/{MANIFEST}/{name}", path)
        # Not links: builds run `$(realpath $(shell which nvcc))`, and a shim goes by its name.
        for name in (LAUNCHER, *compilers):
            ensure_file(f"{folder}/{name}", script, 0o700)

    # The path survives an upgrade. Two containers that share a home and differ in their Python do not share it.
    return place(machine, f"shims/{digest((os.path.realpath(sys.executable), PACKAGE))}/{kind}", fill)


def _script(machine: Machine) -> bytes:
    """Return the shipped script, told where its interpreter and its package are."""
    first_line, text = machine.text(data_file(f"shims/{LAUNCHER}")).split("\n", 1)
    interpreter = os.fsencode(sys.executable)
    libraries, loader = _needed_libraries(machine)
    line = b"#!" + interpreter + b" -IS"
    plain = len(line) <= _MAX_INTERPRETER_LINE and len(interpreter.split()) == 1 and interpreter.isascii()
    values = {"python": sys.executable, "libraries": libraries, "loader": loader}
    settings = " ".join(f"{name}={_for_shell_and_python(os.fsencode(value))}" for name, value in values.items())
    text = text.replace('\npackage = ""\n', f"\npackage = {PACKAGE!a}\n")
    text = text.replace("\npython= libraries= loader=\n", f"\n{settings}\n")
    return (line if plain and not libraries else first_line.encode()) + b"\n" + text.encode()


def _needed_libraries(machine: Machine) -> tuple[str, str]:
    """Return the LD_LIBRARY_PATH that this Python needs to start, as a cluster's may, and its loader."""
    folders = [machine.absolute(folder) for folder in machine.getenv("LD_LIBRARY_PATH").split(":") if folder]
    mapped = {line[line.index("/") :] for line in machine.text("/proc/self/maps").splitlines() if "/" in line}
    loader = next((path for path in mapped if os.path.basename(path).startswith(("ld-", "ld64."))), "")
    if not loader or set(map(machine.real, folders)).isdisjoint(map(os.path.dirname, mapped)):
        return "", ""
    from cudashim.compilers.probe import ask

    status, _ = ask(machine, [sys.executable, "-IS", "-c", "import subprocess"], {"LD_LIBRARY_PATH": ""})
    return (":".join(folders), loader) if status else ("", "")


def _for_shell_and_python(path: bytes) -> str:
    """Return a shell word that can stand inside a Python string, whatever bytes the path has."""
    if all(32 <= byte < 127 and byte not in b'\\"' for byte in path):
        return shlex.quote(path.decode()) if path else ""
    return "$(printf '" + "".join(f"\\{byte:03o}" for byte in path) + "')"
