"""The separately versioned parts of a toolkit's headers."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.cuda.versions import component_of, declared_version, dotted
from cudashim.system.views import behind_view

if TYPE_CHECKING:
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

TITLES = {"cub": "CUB", "thrust": "Thrust", "libcu++": "libcu++", "runtime": "CUDA"}


def release_of(machine: Machine, folder: str, header: str) -> str:
    """Such as "CUB 2.0.1", for a CUDA header in an include directory; empty if the directory does not say."""
    component = component_of(header)
    version = declared_version(machine, behind_view(machine, folder), component)
    return f"{TITLES[component]} {dotted(version)}" if version else ""


def clang_root(machine: Machine, toolkit: Toolkit) -> str:
    """What --cuda-path must be: a conda prefix is a toolkit to clang only under `targets`."""
    whole = machine.identity(f"{toolkit.root}/include") == machine.identity(toolkit.include)
    return toolkit.root if whole else os.path.dirname(machine.tidy(toolkit.include))
