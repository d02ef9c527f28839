"""The record of what the hooks changed, which travels in a variable."""

from __future__ import annotations

import json

from cudashim.errors import UsageError
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import PINNED, names_cudashim
from cudashim.toolchain.variables import unhooked_variables

_VARIABLE = "CUDASHIM_UNDO"


def record(environ: dict[str, str], hooks: dict[str, str]) -> dict[str, str]:
    changes = {name: [environ.get(name), value] for name, value in hooks.items()}
    return {_VARIABLE: json.dumps(changes, sort_keys=True)}


def recorded(machine: Machine) -> dict[str, tuple[str | None, str]]:
    """Each variable that the hooks set -> its value before, and after."""
    try:
        return {name: (old, new) for name, (old, new) in json.loads(machine.getenv(_VARIABLE) or "{}").items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{_VARIABLE} is damaged; unset it") from error


def introduced(machine: Machine) -> dict[str, str]:
    """The values that the hooks gave to variables that were unset."""
    return {name: new for name, (old, new) in recorded(machine).items() if old is None}


def other_launchers(machine: Machine, variable: str) -> list[str]:
    return [word for word in machine.getenv(variable).split(";") if word and not names_cudashim(word)]


def unhooked(machine: Machine) -> dict[str, str]:
    """The environment without the hooks. A variable that the user has changed since keeps its new value."""
    restored = {name: old for name, (old, new) in recorded(machine).items() if machine.environ.get(name) == new}
    for name in recorded(machine).keys() - restored.keys():
        if name.endswith("_LAUNCHER"):
            restored[name] = ";".join(other_launchers(machine, name)) or None
    cleaned = unhooked_variables(machine)
    if "PATH" in cleaned:  # The directory of `cudashim shims`, which has no pins, is the user's own doing.
        kept = (folder for folder in machine.getenv("PATH").split(":") if not machine.is_dir(f"{folder}/{PINNED}"))
        cleaned["PATH"] = ":".join(kept) or None
    environ = {**machine.environ, **cleaned, **restored, _VARIABLE: None}
    return {name: value for name, value in environ.items() if value is not None}
