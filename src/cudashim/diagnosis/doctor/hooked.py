"""What a finding comes to in a shell that is hooked already."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING

from cudashim.diagnosis.finding import CUDASHIM, NOBODY
from cudashim.hooks.undo import recorded
from cudashim.toolchain.lookup import is_shim

if TYPE_CHECKING:
    from cudashim.diagnosis.finding import Finding
    from cudashim.store.machine import Machine


def given_the_hooks(machine: Machine, finding: Finding) -> Finding:
    if finding.fixer != CUDASHIM or not _is_hooked(machine):
        return finding
    advice = "This shell's hooks already cover this. `cudashim audit` finds what was built without them."
    return finding._replace(advice=advice, remedy=[], fixer=NOBODY)


def _is_hooked(machine: Machine) -> bool:
    """Activating an environment can put its compilers ahead of the shims again."""
    compilers = filter(None, (shutil.which(name, path=machine.getenv("PATH")) for name in ("nvcc", "c++", "g++")))
    active = bool(recorded(machine)) and not machine.switched_on("CUDASHIM_DISABLE")
    return active and all(is_shim(machine, path) for path in compilers)
