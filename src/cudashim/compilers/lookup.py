"""Finding the real compiler behind a name.

The hazard is a loop: a shim runs the next `gcc` on PATH, which is ccache's link or another shim, which runs
the next `gcc`, which is the first shim again. So we pass over every shim and cache link ourselves, name the
real compiler to the cache, and take the shim directories off the PATH that the compiler gets.
"""

from __future__ import annotations

import os

from cudashim.compilers.names import WRAPPERS, driver_named, is_compiler
from cudashim.compilers.words import UnparsableError, shell_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.driver import Driver
    from cudashim.compilers.host import HostDriver
    from cudashim.system.machine import Machine

# The script that every shim is a copy of. It also marks a directory as a shim directory.
LAUNCHER = "cudashim-launch"
# A shim directory's manifest has a link to each compiler that PATH led to when it was written.
MANIFEST = ".last-seen"
# Version 1 of the format may have this manifest instead, which outranks PATH for a shim called from off PATH.
_BINDING_MANIFEST = ".pinned"
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


class Compiler:
    def __init__(self, path: str, wrappers: list[str]) -> None:
        self.path = path
        # Caches that stood in front of it under its own name.
        self.wrappers = wrappers


def driver_of(machine: Machine, path: str) -> Driver | None:
    """Return a program's driver by its real name, since `cc` may be clang, or else by the name it has here."""
    return next((driver_named(name) for name in (machine.real(path), path) if is_compiler(name)), None)


def host_driver_of(machine: Machine, path: str) -> HostDriver:
    """Return the driver of nvcc's host compiler. One with a name that says nothing, such as mpicxx, counts as gcc."""
    from cudashim.compilers.host import HostDriver

    driver = driver_of(machine, path) if path else None
    return driver if isinstance(driver, HostDriver) else host_driver_named("gcc")


def host_driver_named(name: str) -> HostDriver:
    return driver_named(name)  # type: ignore[return-value]


def names_cudashim(path: str) -> bool:
    return os.path.basename(path) in ("cudashim", LAUNCHER)


def is_shim(machine: Machine, path: str) -> bool:
    """Tell whether a file is a copy of our script, or a link to it."""
    return names_cudashim(machine.real(path)) or "from cudashim.launch.main import" in machine.text(path, 8192)


def is_shim_directory(machine: Machine, folder: str) -> bool:
    return machine.is_file(f"{folder or '.'}/{LAUNCHER}")


def path_directories(machine: Machine) -> list[str]:
    return [folder or "." for folder in (machine.getenv("PATH") or _DEFAULT_PATH).split(":")]


def path_for_compilers(machine: Machine) -> str:
    """Return PATH without the shims, which would have nothing left to do beneath a compiler.

    Bazel makes a PATH of the directory where it found gcc, meaning the one that also has `as` and `ld`. So if
    no gcc is left, the directory of the one behind the shims takes their place.
    """
    folders = machine.getenv("PATH").split(":")
    shims = [folder for folder in folders if is_shim_directory(machine, folder)]
    kept = [folder for folder in folders if folder not in shims]
    if shims and which(machine, "gcc") is None:
        kept += [os.path.dirname(path) for folder in shims for path in _recorded(machine, folder, "gcc")]
    return ":".join(kept)


def which(machine: Machine, name: str, folders: list[str] | None = None) -> str | None:
    """Return what a shell would run for a name once the shims are off PATH."""
    if "/" in name:
        return name
    for folder in path_directories(machine) if folders is None else folders:
        if machine.is_program(f"{folder}/{name}") and not is_shim_directory(machine, folder):
            return f"{folder}/{name}"
    return None


def find_compiler(machine: Machine, name: str, folders: list[str] | None = None) -> Compiler | None:
    """Return the real program for a name or a path, which may be a shim's. `folders` takes the place of PATH."""
    folder, base = os.path.split(name)
    folders = path_directories(machine) if folders is None else folders
    candidates = [f"{entry}/{base}" for entry in folders]
    if folder and not machine.identity(name):
        return None
    if folder and is_shim(machine, name):
        own, bound = machine.identity(folder), machine.link(f"{folder}/{_BINDING_MANIFEST}/{base}")
        place = next((index for index, entry in enumerate(folders) if machine.identity(entry) == own), None)
        if place is not None:
            candidates = candidates[place + 1 :] + candidates[:place] + [bound] * bool(bound)
        else:  # Called by its full path, as from CMakeCache.txt: PATH may no longer be what it was.
            # Where PATH still leads to the same compiler, it may do so through a cache's link.
            if bound and not ((same := find_compiler(machine, base, folders)) and same.path == bound):
                candidates.insert(0, bound)
            candidates += _recorded(machine, folder, base)
    elif folder and os.path.basename(machine.real(name)) in WRAPPERS and base not in WRAPPERS:
        candidates.insert(0, name)
    elif folder:
        return Compiler(name, [])

    wrappers: list[str] = []
    for path in candidates:
        if not machine.is_program(path) or is_shim(machine, path) or is_shim_directory(machine, os.path.dirname(path)):
            continue
        if base in WRAPPERS or os.path.basename(machine.real(path)) not in WRAPPERS:
            return Compiler(path, wrappers)
        if machine.real(path) not in wrappers:
            wrappers.append(machine.real(path))
    return None


def variable_words(machine: Machine, name: str) -> list[str]:
    """Split a variable such as CXXFLAGS as a shell would. One with an unclosed quote has no words."""
    try:
        return shell_words(machine.getenv(name))
    except UnparsableError:
        return []


def compiler_in(machine: Machine, variable: str) -> str:
    """Return the compiler that a variable such as CXX names, behind any launcher; empty if there is none."""
    value = machine.getenv(variable)
    words = [value] if value and machine.is_program(value) else variable_words(machine, variable)
    found = next((find_compiler(machine, word) for word in words if is_compiler(word)), None)
    return found.path if found else ""


def beside_its_profile(machine: Machine, nvcc: str) -> str:
    """Follow a link to nvcc if need be: it looks for nvcc.profile beside the name that it was called by."""
    if machine.is_file(os.path.join(os.path.dirname(nvcc), "nvcc.profile")):
        return nvcc
    real = machine.real(nvcc)
    return real if machine.is_file(f"{os.path.dirname(real)}/nvcc.profile") else nvcc


def _recorded(machine: Machine, folder: str, name: str) -> list[str]:
    """Return what a shim directory's manifest has for a name. Links stay unresolved: `clang++` must keep its name."""
    return [path for manifest in (_BINDING_MANIFEST, MANIFEST) if (path := machine.link(f"{folder}/{manifest}/{name}"))]
