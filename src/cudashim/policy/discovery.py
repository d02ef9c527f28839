"""Finding the policy files that apply to a compile."""

from __future__ import annotations

import os

from cudashim.policy.model import Policy
from cudashim.store.private import trusted_owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.store.machine import Machine

FILE_NAME = "cudashim.toml"


def load_policy(machine: Machine, sources: list[str]) -> Policy:
    untrusted: list[str] = []
    project = _nearest(machine, [".", *map(os.path.dirname, sources[:1])], untrusted)
    chosen = machine.getenv("CUDASHIM_CONFIG")
    with_cuda = machine.switched_on("CUDASHIM_WITH_CUDA")
    home = machine.getenv("HOME"), machine.getenv("XDG_CONFIG_HOME")

    def merge(inner: Machine) -> dict[str, Any]:
        from cudashim.policy.layers import merge_layers

        return merge_layers(inner, project, chosen, with_cuda)

    key = ("policy", project, chosen and machine.absolute(chosen), with_cuda, home)
    return Policy(machine.cached(key, merge), untrusted)


def _nearest(machine: Machine, starts: list[str], untrusted: list[str]) -> str | None:
    for folder in dict.fromkeys(folder for start in starts for folder in machine.ancestors(start or ".")):
        path = os.path.join(folder, FILE_NAME)
        machine.watch(path)
        if machine.identity(path):
            if trusted_owner(os.stat(path).st_uid) and trusted_owner(os.lstat(path).st_uid):
                return path
            untrusted.append(path)
        elif os.path.islink(path) and trusted_owner(os.lstat(path).st_uid):
            return path  # Reading it will say that the link is broken.
    return None
