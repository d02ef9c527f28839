"""Finding the real compiler behind a name.

The hazard is a loop: a shim runs the next `gcc` on PATH, which is ccache's link or another shim, which runs
the next `gcc`, which is the first shim again. So we pass over every shim and cache link ourselves, name the
real compiler to the cache, and take the shim directories off the PATH that the compiler gets.
"""

from __future__ import annotations

import os

from cudashim.parse.host import BACKENDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.options import Option
    from cudashim.store.machine import Machine

# The script that every shim is a copy of. It also marks a directory as a shim directory.
LAUNCHER = "cudashim-launch"
# Beside the shims, links to the compilers they stood for when they were made.
PINNED, LAST_SEEN = ".pinned", ".last-seen"
# A shim directory named so stands for the toolkit in the variable that the rest of its name gives.
FOLLOWING = "following-"
BUILD_TOOLS = ("cmake", "make", "gmake", "meson")
CACHES = ("ccache", "sccache")
WRAPPERS = (*CACHES, "distcc", "icecc")
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
_FAMILIES = {
    "nvcc": "nvcc",
    "clang": "clang",
    "clang++": "clang",
    "gcc": "gcc",
    "g++": "gcc",
    "cc": "gcc",
    "c++": "gcc",
}
USUAL_NAMES = tuple(_FAMILIES)


class Compiler:
    def __init__(self, path: str, wrappers: list[str]) -> None:
        self.path = path
        # Caches that stood in front of it under its own name.
        self.wrappers = wrappers


def family_of_name(path: str) -> str | None:
    """ "nvcc", "clang" or "gcc" for names such as `g++-12` and `x86_64-conda-linux-gnu-cc`; not for `gcc-ar`."""
    parts = os.path.basename(path).split("-")
    while len(parts) > 1 and (parts[-1].replace(".", "").isdecimal() or parts[-1] in ("posix", "win32")):
        parts.pop()
    return "gcc" if parts[-1] in BACKENDS else _FAMILIES.get(parts[-1])


def family_of(machine: Machine, path: str) -> str | None:
    """Like `family_of_name`, knowing that `cc` may be clang."""
    return family_of_name(machine.real(path)) or family_of_name(path)


def names_cudashim(path: str) -> bool:
    return os.path.basename(path) in ("cudashim", LAUNCHER)


def is_shim(machine: Machine, path: str) -> bool:
    """A copy of our script, or a link to it."""
    if names_cudashim(machine.real(path)):
        return True
    try:
        return machine.is_file(path) and b"from cudashim.launch.main import" in machine.read(path, 8192)
    except OSError:
        return False


def is_shim_directory(machine: Machine, folder: str) -> bool:
    return machine.is_file(f"{folder or '.'}/{LAUNCHER}")


def without_shims(machine: Machine, search_path: str) -> str:
    return ":".join(folder for folder in search_path.split(":") if not is_shim_directory(machine, folder))


def path_directories(machine: Machine) -> list[str]:
    return [folder or "." for folder in (machine.getenv("PATH") or _DEFAULT_PATH).split(":")]


def which(machine: Machine, name: str, folders: list[str] | None = None) -> str | None:
    """What a shell would run for a name once the shims are off PATH."""
    if "/" in name:
        return name
    for folder in path_directories(machine) if folders is None else folders:
        if machine.is_program(f"{folder}/{name}") and not is_shim_directory(machine, folder):
            return f"{folder}/{name}"
    return None


def find_compiler(machine: Machine, name: str, folders: list[str] | None = None) -> Compiler | None:
    """The real compiler for a name or a path, which may be a shim's. `folders` stands in for PATH."""
    folder, base = os.path.split(name)
    folders = path_directories(machine) if folders is None else folders
    candidates = [f"{entry}/{base}" for entry in folders]
    if folder and not machine.identity(name):
        return None
    if folder and is_shim(machine, name):
        own = machine.identity(folder)
        place = next((index for index, entry in enumerate(folders) if machine.identity(entry) == own), None)
        if place is None:
            # Called by its full path, as from CMakeCache.txt: PATH may no longer be what it was.
            pinned = link_target(machine, f"{folder}/{PINNED}/{base}")
            # Where PATH still leads to the same compiler, it may do so through a cache's link.
            if not (pinned and (same := find_compiler(machine, base, folders)) and same.path == pinned[0]):
                candidates = [*pinned, *candidates]
            candidates += link_target(machine, f"{folder}/{LAST_SEEN}/{base}")
            _, follows, variable = os.path.basename(folder).partition(FOLLOWING)
            if follows and machine.getenv(variable):
                candidates.insert(0, os.path.join(machine.getenv(variable), "bin", base))
        else:
            candidates = (
                candidates[place + 1 :] + candidates[:place] + link_target(machine, f"{folder}/{PINNED}/{base}")
            )
    elif folder and os.path.basename(machine.real(name)) in WRAPPERS:
        candidates.insert(0, name)
    elif folder:
        return Compiler(name, [])

    wrappers: list[str] = []
    for path in candidates:
        if machine.is_program(path) and not (
            is_shim(machine, path) or is_shim_directory(machine, os.path.dirname(path))
        ):
            if os.path.basename(machine.real(path)) not in WRAPPERS:
                return Compiler(path, wrappers)
            if machine.real(path) not in wrappers:
                wrappers.append(machine.real(path))
    return None


def real_cache(machine: Machine, word: str) -> str:
    """The cache that a shim stands for; any other word as it is."""
    folder, base = os.path.split(word)
    if base not in CACHES or not folder or not is_shim(machine, word):
        return word
    return which(machine, base) or next(iter(link_target(machine, f"{folder}/{PINNED}/{base}")), base)


def beside_its_profile(machine: Machine, nvcc: str) -> str:
    """nvcc looks for nvcc.profile beside the name it was called by, so a link elsewhere has to be followed."""
    if machine.is_file(os.path.join(os.path.dirname(nvcc), "nvcc.profile")):
        return nvcc
    real = machine.real(nvcc)
    return real if machine.is_file(f"{os.path.dirname(real)}/nvcc.profile") else nvcc


def with_real_host_compiler(machine: Machine, words: list[str], nvcc_options: list[Option]) -> list[str]:
    """An nvcc told to use a shim as its host compiler would start Python at each of its steps."""
    for option in nvcc_options:
        shim = option.value
        if "/" in shim and is_shim(machine, shim) and (real := find_compiler(machine, shim)):
            words = [word.replace(shim, real.path) if word == option.texts[-1] else word for word in words]
    return words


def link_target(machine: Machine, path: str) -> list[str]:
    """Where a link points, unresolved: `clang++` must keep its name."""
    return [os.readlink(machine.absolute(path))] if machine.is_file(path) else []
