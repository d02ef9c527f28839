"""The variables that `run` sets and `env` prints: one entry in LD_PRELOAD, and cudashim's own."""

from __future__ import annotations

import json
import os
import re

from cudashim.cuda.ambient import ambient_toolkit, configured_toolkit
from cudashim.intercept.hook import LIBRARY, hook_library
from cudashim.intercept.shims import launcher
from cudashim.policy.discovery import load_policy
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

# It names the launcher. Empty, it tells a shell that has the hook loaded to pass it on no more.
HOOK = "CUDASHIM_HOOK"
# What the other variables were before: name -> [old value or null, our value].
_UNDO = "CUDASHIM_UNDO"
_OUR_ENTRY = re.compile(rf"(^|[: ])[^: ]*/{re.escape(LIBRARY)}(?=$|[: ])")


def hooked(plain: Machine, settings: dict[str, str | None]) -> dict[str, str]:
    """Return an unhooked environment with the hook in it, and with `settings` set or, where None, removed."""
    machine = Machine(_changed(plain.environ, settings), plain.cwd)
    load_policy(machine, [])  # A bad policy should stop the build here, once, and not inside a configure check.
    configured_toolkit(machine)
    if machine.switched_on("CUDASHIM_WITH_CUDA") and ambient_toolkit(machine) is None:
        raise UsageError("--with-cuda: no CUDA toolkit found; put nvcc on PATH or set CUDASHIM_TOOLKIT")
    settings = {**_absolute_paths(machine), **settings}
    undo = {
        name: [plain.environ.get(name), value] for name, value in settings.items() if plain.environ.get(name) != value
    }
    preload = ":".join(filter(None, [machine.getenv("LD_PRELOAD"), hook_library(machine)]))
    ours = {"LD_PRELOAD": preload, HOOK: launcher(machine), _UNDO: json.dumps(undo, sort_keys=True) if undo else None}
    return _changed(plain.environ, {**settings, **ours, "CUDASHIM_PLANNED": None, "CUDASHIM_SEEN": None})


def unhooked(machine: Machine) -> dict[str, str]:
    """Return the environment without the hook. A variable that the user has changed since keeps its new value."""
    try:
        undo = {name: (old, new) for name, (old, new) in json.loads(machine.getenv(_UNDO) or "{}").items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{_UNDO} is damaged; unset it") from error
    restored = {name: old for name, (old, new) in undo.items() if machine.environ.get(name) == new}
    if "PATH" in undo and "PATH" not in restored:
        added = set(undo["PATH"][1].split(":")) - set((undo["PATH"][0] or "").split(":"))
        restored["PATH"] = ":".join(folder for folder in machine.getenv("PATH").split(":") if folder not in added)
    if _OUR_ENTRY.search(machine.getenv("LD_PRELOAD")):
        restored["LD_PRELOAD"] = _OUR_ENTRY.sub("", machine.getenv("LD_PRELOAD")).lstrip(": ") or None
    return _changed(machine.environ, {**restored, HOOK: None, _UNDO: None})


def is_hooked(machine: Machine) -> bool:
    has_entry = _OUR_ENTRY.search(machine.getenv("LD_PRELOAD"))
    return bool(has_entry and machine.getenv(HOOK)) and not machine.switched_on("CUDASHIM_DISABLE")


def _changed(environ: dict[str, str], changes: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**environ, **changes}.items() if value is not None}


def _absolute_paths(machine: Machine) -> dict[str, str]:
    """Builds change directory, so relative paths are fixed here."""
    names = ("CUDASHIM_CONFIG", "CUDASHIM_LOG", "CUDASHIM_CACHE_DIR", "CUDASHIM_TOOLKIT")
    relative = {name: value for name in names if (value := machine.getenv(name)) and value[0] not in "/~"}
    return {
        name: os.path.join(machine.cwd, value)
        for name, value in relative.items()
        if name != "CUDASHIM_CONFIG" or machine.is_file(value)
    }
