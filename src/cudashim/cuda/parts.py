"""The parts of a toolkit that are installed separately, and where an environment keeps its own."""

from __future__ import annotations

import os

from cudashim.cuda.environments import active_environments, active_sites
from cudashim.cuda.wheels import major_release, nvidia_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine


def environment_parts(machine: Machine, toolkit: Toolkit, named: Iterable[str] = ()) -> list[str]:
    """Return the directories whose `include` and `lib` hold CUDA libraries for a toolkit's major release.

    They are those of NVIDIA's wheels and of conda's packages: in the active environments, and in any site-packages
    under which one of the `named` directories lies, as PyTorch's do.
    """
    sites = [path[: path.index("-packages/") + 9] for path in map(machine.absolute, named) if "-packages/" in path]
    folders = nvidia_folders(machine, list(dict.fromkeys([*sites, *active_sites(machine)])))
    major = toolkit.version[:1]
    found = [folder for folder in folders if (major_release(machine, folder),) == major]
    for prefix in active_environments(machine):
        pins = (name for name in machine.names(f"{prefix}/conda-meta") if name.startswith("cuda-version-"))
        if major and any(name.startswith(f"cuda-version-{major[0]}.") for name in pins):
            found += [
                f"{prefix}/targets/{name}" for name in sorted(machine.names(f"{prefix}/targets")) if _is_ours(name)
            ]
    own = machine.identity(toolkit.include)
    return [folder for folder in found if machine.identity(f"{folder}/include") != own]


def _is_ours(target: str) -> bool:
    return target.startswith(("sbsa" if os.uname().machine == "aarch64" else os.uname().machine, os.uname().machine))
