"""Where NVRTC and its headers are: in a toolkit, or in NVIDIA's wheels."""

from __future__ import annotations

import glob
import os
import sys
from typing import NamedTuple

from cudashim.cuda.ambient import ambient_toolkit
from cudashim.cuda.environments import active_sites
from cudashim.cuda.toolkit import Toolkit, toolkit_at
from cudashim.cuda.wheels import nvidia_folders
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

# CUDA 12's wheels have a directory each under `nvidia`. CUDA 13's share one, laid out as a toolkit.
_SPLIT_RUNTIME = "cuda_runtime"
_SPLIT_OTHERS = ("cuda_cccl", "cuda_nvcc", "cuda_nvrtc", "curand")
_WHEELS = "nvidia-cuda-nvrtc, nvidia-cuda-cccl and nvidia-cuda-runtime"


class Installation(NamedTuple):
    toolkit: Toolkit
    libraries: list[str]

    def nvrtc(self) -> str:
        """Return the path of libnvrtc."""
        major = self.toolkit.version[0]
        for folder in self.libraries:
            names = glob.glob(f"{glob.escape(folder)}/libnvrtc.so.{major}*")
            if names and os.path.basename(folder) != "stubs":
                return min(names)
        wheel = "nvidia-cuda-nvrtc" + (f"-cu{major}" if major < 13 else f"=={major}.*")
        raise UsageError(
            f"{self.toolkit.root} has no libnvrtc; install cuda-nvrtc (conda) or {wheel} (pip), "
            "or name another toolkit with --toolkit"
        )


def find_installation(machine: Machine, root: str | None) -> Installation:
    if root is not None:
        toolkit = toolkit_at(machine, root) or _in_wheels(machine, root) or _in_wheels(machine, f"{root}/nvidia")
    else:
        installed = (_in_wheels(machine, f"{folder}/nvidia") for folder in _package_folders(machine))
        toolkit = ambient_toolkit(machine) or next(filter(None, installed), None)
    if not toolkit or not toolkit.version:
        if root is not None:
            raise UsageError(f"{root}: no CUDA toolkit here: it has no include/cuda_runtime.h")
        raise UsageError(f"no CUDA toolkit found; pass --toolkit, set CUDA_HOME, or pip install {_WHEELS}")
    above, name = os.path.split(toolkit.root)
    others = [f"{above}/{other}" for other in _SPLIT_OTHERS] if name == _SPLIT_RUNTIME else []
    toolkit.includes += filter(machine.is_dir, (f"{other}/include" for other in others))
    return Installation(
        toolkit,
        [*toolkit.libraries, *(f"{other}/lib" for other in others), *_spare_libraries(machine)],
    )


def _in_wheels(machine: Machine, nvidia: str) -> Toolkit | None:
    shared = sorted((name for name in machine.names(nvidia) if name[:2] == "cu" and name[2:].isdecimal()), reverse=True)
    return next(filter(None, (toolkit_at(machine, f"{nvidia}/{name}") for name in [*shared, _SPLIT_RUNTIME])), None)


def _spare_libraries(machine: Machine) -> list[str]:
    """Return the directories in which a toolkit that lacks NVRTC may find one of its own major version."""
    wheels = [f"{folder}/lib" for folder in nvidia_folders(machine, _package_folders(machine))]
    loader = filter(None, machine.getenv("LD_LIBRARY_PATH").split(":"))
    return [machine.absolute(folder) for folder in (*wheels, *loader)]


def _package_folders(machine: Machine) -> list[str]:
    """Return where Python packages are, the active environment's first: cudashim may be installed in another."""
    return [*active_sites(machine), *filter(None, sys.path)]
