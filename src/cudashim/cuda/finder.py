"""Every toolkit on this machine: those that the shell names, then those that only lie in the usual places."""

from __future__ import annotations

import os

from cudashim.compilers.facts import nvcc_facts
from cudashim.compilers.lookup import compiler_in, find_compiler, path_directories
from cudashim.compilers.names import is_nvcc
from cudashim.cuda.ambient import DEFAULT_ROOT, ROOT_VARIABLES, configured_toolkit
from cudashim.cuda.environments import active_environments, active_sites
from cudashim.cuda.toolkit import toolkit_at
from cudashim.cuda.wheels import nvidia_folders
from cudashim.system.artifacts import data_directories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

ON_PATH, IN_WHEEL, DOWNLOADED = "PATH", "wheel", "downloaded"
# Under the data directory. A download is whole once it has the file named WHOLE.
DOWNLOADS, WHOLE = "toolkits", ".cudashim-whole"
_OTHER_VARIABLES = ("CUDAToolkit_ROOT", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "EBROOTCUDA")
_USUAL_PARENTS = (os.path.dirname(DEFAULT_ROOT), "/opt")


class Installation:
    def __init__(self, root: str, toolkit: Toolkit | None, nvcc: str, named: bool) -> None:
        self.root = root
        # None if the runtime's headers are missing.
        self.toolkit = toolkit
        # As a build would call it; empty if there is none.
        self.nvcc = nvcc
        # Whether the shell tells builds to use it, or it is only lying there.
        self.named = named
        self.found_by: list[str] = []


def installations(machine: Machine) -> list[Installation]:
    """Return every toolkit in reach, starting with the one that `nvcc` runs."""
    found: dict[object, Installation] = {}
    for root, nvcc, how, named in _sightings(machine):
        toolkit = toolkit_at(machine, root)
        root = toolkit.root if toolkit else machine.tidy(root)
        nvcc = nvcc or (f"{root}/bin/nvcc" if machine.is_program(f"{root}/bin/nvcc") else "")
        if nvcc or (toolkit and named):
            known = found.setdefault(machine.identity(root), Installation(root, toolkit, nvcc, named))
            if how not in known.found_by and (named or how in (IN_WHEEL, DOWNLOADED) or not known.found_by):
                known.found_by.append(how)
    return list(found.values())


def installation_at(machine: Machine, path: str) -> Installation:
    """Return the installation that a path stands for: its root, its `bin` or its nvcc."""
    root = machine.tidy(path)
    nvcc = root if machine.is_file(root) else f"{root}/nvcc"
    if is_nvcc(nvcc) and machine.is_program(nvcc):
        root = nvcc_facts(machine, nvcc, []).root
    toolkit = toolkit_at(machine, root)
    root = toolkit.root if toolkit else root
    return Installation(root, toolkit, f"{root}/bin/nvcc" if machine.is_program(f"{root}/bin/nvcc") else "", False)


def downloads(machine: Machine) -> list[str]:
    """Return the prefixes that cudashim has finished downloading."""
    folders = [f"{root}/{DOWNLOADS}" for root in data_directories(machine)]
    prefixes = (f"{folder}/{name}" for folder in folders for name in sorted(machine.names(folder)))
    return [prefix for prefix in prefixes if machine.is_file(f"{prefix}/{WHOLE}")]


def _sightings(machine: Machine) -> Iterator[tuple[str, str, str, bool]]:
    """Yield a root, its nvcc if that is known, how it was found, and whether builds are told to use it."""
    first = find_compiler(machine, "nvcc")
    for nvcc, how in ((first.path if first else "", ON_PATH), (compiler_in(machine, "CUDACXX"), "$CUDACXX")):
        if is_nvcc(nvcc):
            yield nvcc_facts(machine, nvcc, []).root, nvcc, how, True
    if toolkit := configured_toolkit(machine):
        yield toolkit.root, "", "$CUDASHIM_TOOLKIT", True
    for name in (*ROOT_VARIABLES, *_OTHER_VARIABLES):
        value = machine.getenv(name)
        # People append to these as if they were PATH.
        for root in filter(None, [value] if machine.is_dir(value) else value.split(":")):
            yield root, "", f"${name}", root == value and name in ROOT_VARIABLES
    yield from ((prefix, "", "environment", False) for prefix in active_environments(machine))
    yield from ((folder, "", IN_WHEEL, False) for folder in nvidia_folders(machine, active_sites(machine)))
    for folder in path_directories(machine):
        if machine.is_program(f"{folder}/nvcc") and (nvcc_there := find_compiler(machine, f"{folder}/nvcc")):
            plain = machine.is_file(f"{folder}/nvcc.profile")
            yield f"{folder}/.." if plain else nvcc_facts(machine, nvcc_there.path, []).root, "", "later on PATH", False
    for parent in _USUAL_PARENTS:
        yield from ((f"{parent}/{name}", "", "installed", False) for name in _starting(machine, parent, "cuda"))
    sdk = f"/opt/nvidia/hpc_sdk/Linux_{os.uname().machine}"
    for cuda in (f"{sdk}/{release}/cuda" for release in _starting(machine, sdk, "2")):
        yield from ((f"{cuda}/{name}", "", "installed", False) for name in _starting(machine, cuda, "1"))
    yield from ((prefix, "", DOWNLOADED, False) for prefix in downloads(machine))


def _starting(machine: Machine, folder: str, start: str) -> list[str]:
    return sorted(name for name in machine.names(folder) if name.startswith(start))
