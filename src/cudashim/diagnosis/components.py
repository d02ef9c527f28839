"""The separately versioned parts of a toolkit's headers."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.search.cuda_names import CCCL
from cudashim.store.views import behind_view
from cudashim.toolchain.versions import declared_version, dotted

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolkit import Toolkit

TITLES = {"cub": "CUB", "thrust": "Thrust", "libcu++": "libcu++", "runtime": "CUDA"}


def component_of(header: str) -> str:
    """The component that a header such as `cub/cub.cuh` belongs to, if it is a CUDA header at all."""
    name = header.partition("/")[0]
    return "runtime" if name not in CCCL else name if name in TITLES else "libcu++"


def release_of(machine: Machine, folder: str, header: str) -> str:
    """Such as "CUB 2.0.1", for a CUDA header in an include directory; empty if the directory does not say."""
    component = component_of(header)
    version = declared_version(machine, behind_view(machine, folder), component)
    return f"{TITLES[component]} {dotted(version)}" if version else ""


def holder_of(machine: Machine, folders: Iterable[str], header: str) -> str | None:
    """The first directory that has a header."""
    return next((folder for folder in folders if machine.is_file(f"{folder}/{header}")), None)


def clang_root(machine: Machine, toolkit: Toolkit) -> str:
    """What --cuda-path must be: a conda prefix is a toolkit to clang only under `targets`."""
    whole = machine.identity(f"{toolkit.root}/include") == machine.identity(toolkit.include)
    return toolkit.root if whole else os.path.dirname(machine.tidy(toolkit.include))
