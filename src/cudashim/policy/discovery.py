"""Finding the policy files that apply to a compile."""

from __future__ import annotations

import os

from cudashim.policy.model import Policy
from cudashim.system.private import trusted_owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.system.machine import Machine

FILE_NAME = "cudashim.toml"


def load_policy(machine: Machine, sources: list[str]) -> Policy:
    untrusted: list[str] = []
    project = _nearest(machine, [".", *map(os.path.dirname, sources[:1])], untrusted)
    chosen = machine.getenv("CUDASHIM_CONFIG")
    with_cuda = machine.switched_on("CUDASHIM_WITH_CUDA")
    home = machine.getenv("HOME"), machine.getenv("XDG_CONFIG_HOME"), machine.getenv("XDG_CONFIG_DIRS")

    def merge(inner: Machine) -> dict[str, Any]:
        inner.take_time()
        from cudashim.policy.layers import merge_layers

        return merge_layers(inner, project, chosen, with_cuda)

    key = ("policy", project, chosen and machine.absolute(chosen), with_cuda, home)
    return Policy(machine.cached(key, merge), untrusted)


def _nearest(machine: Machine, starts: list[str], untrusted: list[str]) -> str | None:
    for folder in dict.fromkeys(folder for start in starts for folder in machine.ancestors(start or ".")):
        path = os.path.join(folder, FILE_NAME)
        if owners := machine.owners(path):
            if all(map(trusted_owner, owners)):
                return path  # If it is a broken link, reading it will say so.
            untrusted.append(path)
    return None
