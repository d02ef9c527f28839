"""CUDA's library files: finding one in any layout, and telling which release it or an object belongs to."""

from __future__ import annotations

import os

from cudashim.compilers.links import files_for
from cudashim.cuda.versions import declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

_RUNTIME = "libcudart.so."
_SEARCHED_BYTES = 32 << 20
# ptxas signs its output in words or, before CUDA 12.8, by the ELF header's version field.
_SIGNATURE = (
    rb"Cuda compilation tools, release (\d+)\.(\d+)|\x7fELF\x02\x01\x01\x33\x07[\0-\xff]{11}([\x50-\xff])\0\0\0"
)


def is_stub(folder: str) -> bool:
    return os.path.basename(folder.rstrip("/")) == "stubs"


def system_directories(machine: Machine) -> list[str]:
    """Return where the loader finds the system's libraries and the driver's."""
    multiarch = f"{os.uname().machine}-linux-gnu"
    usual = [f"/lib/{multiarch}", f"/usr/lib/{multiarch}", "/lib64", "/usr/lib64", "/usr/lib/wsl/lib", "/usr/lib"]
    return [*filter(None, machine.getenv("LD_LIBRARY_PATH").split(":")), *usual]


def library_in(machine: Machine, folders: list[str], name: str, static: bool) -> tuple[str, str] | None:
    """Return the name that the linker seeks for `-lNAME` and the file to take, which in a wheel has only a version."""
    for folder in filter(machine.is_dir, folders):
        for file in files_for(name, static):
            versions = frozenset(f"{file}.{major}" for major in range(20) if file.endswith(".so"))
            if found := sorted(machine.among(folder, versions | {file}), key=lambda one: (one != file, -len(one))):
                return file, f"{folder}/{found[0]}"
    if name == "nvToolsExt" and not static and (renamed := library_in(machine, folders, "nvtx3interop", static)):
        return "libnvToolsExt.so", renamed[1]  # CUDA 12.9 renamed it.
    return None


def release_beside(machine: Machine, library: str) -> tuple[int, ...]:
    """Return the release of the runtime that a library was installed with, as far as can be told; () if not at all."""
    folder = os.path.dirname(machine.real(library))
    names = [name.removeprefix(_RUNTIME) for name in machine.names(folder) if name.startswith(_RUNTIME)]
    own = os.path.basename(machine.real(library))
    names = [own.removeprefix(_RUNTIME)] if own.startswith(_RUNTIME) else names
    numbers = [tuple(int(part) for part in name.split(".")[:2] if part.isdecimal()) for name in names]
    named = max(numbers, key=lambda number: (len(number), number), default=())
    declared = declared_version(machine, f"{folder}/../include", "runtime")
    # A wheel's file has only the major release in its name, and CUDA 11's say 11.0.
    return declared if declared and ((declared[:1] == named[:1] and named[1:] in ((), (0,))) or not named) else named


def is_other_release(machine: Machine, found: str, ours: str, toolkit: Toolkit) -> bool:
    """Tell whether a library that a link found is another release of the toolkit's own. A project's own stub is not."""
    if machine.identity(found) == machine.identity(ours) or is_stub(os.path.dirname(machine.real(found))):
        return False
    if release := release_beside(machine, found):
        return release != toolkit.version[: len(release)]
    theirs, own = (os.path.basename(machine.real(path)) for path in (found, ours))
    return ".so." in theirs and not (theirs.startswith(own) or own.startswith(theirs))


def compiled_by(machine: Machine, path: str) -> tuple[int, ...]:
    """Return the release that made an object's device code; () if it has none, or none that says so."""
    import re

    try:
        match = re.search(_SIGNATURE, machine.read(path, _SEARCHED_BYTES))
    except OSError:
        return ()
    return () if not match else divmod(match[3][0], 10) if match[3] else (int(match[1]), int(match[2]))
