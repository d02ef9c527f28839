"""The scripts that hook a conda env whenever it is active. Deactivation needs no cudashim, which may be gone."""

from __future__ import annotations

import os
import shlex

from cudashim.intercept.hook import LIBRARY
from cudashim.intercept.shells import fish_word
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine
from cudashim.system.private import write_atomically

_HEADER = "# Written by `cudashim env --install`. `cudashim env --uninstall` removes it.\n"
# A shell that was hooked before the env was activated stays hooked after it.
_SCRIPTS = {
    "activate.d/cudashim.sh": """\
if [ -z "${{CUDASHIM_HOOK-}}" ] && [ -x {command} ]; then
    eval "$({command} env --shell bash)" && export CUDASHIM_ACTIVATED=1
fi
""",
    "deactivate.d/cudashim.sh": """\
if [ -n "${{CUDASHIM_ACTIVATED-}}" ]; then
    LD_PRELOAD=$(printf %s "${{LD_PRELOAD-}}" | command -p sed -e 's|[: ]*[^: ]*/{library}||' -e 's|^[: ]||')
    [ -n "$LD_PRELOAD" ] || unset LD_PRELOAD
    unset CUDASHIM_ACTIVATED CUDASHIM_HOOK CUDASHIM_UNDO
    if command -p grep -qs {library} /proc/$$/maps; then export CUDASHIM_HOOK=; fi
fi
""",
    "activate.d/cudashim.fish": """\
if test -z "$CUDASHIM_HOOK"; and test -x {fish_command}
    {fish_command} env --shell fish | source; and set -gx CUDASHIM_ACTIVATED 1
end
""",
    "deactivate.d/cudashim.fish": """\
if set -q CUDASHIM_ACTIVATED
    set -gx LD_PRELOAD (string replace -r '[: ]*[^: ]*/{library}' '' -- "$LD_PRELOAD" | string trim -l -c ': ')
    test -n "$LD_PRELOAD"; or set -e LD_PRELOAD
    set -e CUDASHIM_ACTIVATED; set -e CUDASHIM_HOOK; set -e CUDASHIM_UNDO
    if string match -q '*{library}' </proc/$fish_pid/maps; set -gx CUDASHIM_HOOK ''; end
end
""",
}


def install(machine: Machine, prefix: str, command: str) -> list[str]:
    """Write the scripts, which run the `cudashim` at the path `command`, and return their paths."""
    words = {"command": shlex.quote(command), "fish_command": fish_word(command), "library": LIBRARY}
    paths = _paths(machine, prefix)
    for path, text in zip(paths, _SCRIPTS.values()):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, os.fsencode(_HEADER + text.format(**words)))
    return paths


def uninstall(machine: Machine, prefix: str) -> list[str]:
    """Remove the scripts, and return their paths."""
    paths = [path for path in _paths(machine, prefix) if machine.text(path).startswith(_HEADER)]
    for path in paths:
        os.unlink(path)
    return paths


def _paths(machine: Machine, prefix: str) -> list[str]:
    if not prefix or not machine.is_dir(f"{prefix}/conda-meta"):
        raise UsageError(f"{prefix} is not a conda env" if prefix else "no conda env is active; activate one first")
    return [f"{prefix}/etc/conda/{name}" for name in _SCRIPTS]
