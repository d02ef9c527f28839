"""Writing changes to the environment as shell commands."""

from __future__ import annotations

import shlex

SHELLS = ("bash", "zsh", "fish")


def commands(shell: str, old: dict[str, str], new: dict[str, str], always: set[str]) -> list[str]:
    """Return what turns `old` into `new`. The variables in `always` are set even if they are already right."""
    removed = sorted(old.keys() - new.keys())
    changed = sorted(name for name in new if name in always or old.get(name) != new[name])
    if shell == "fish":
        return [f"set -e {name};" for name in removed] + [f"set -gx {name} {fish_word(new[name])};" for name in changed]
    return [f"unset {name};" for name in removed] + [f"export {name}={shlex.quote(new[name])};" for name in changed]


def fish_word(text: str) -> str:
    """A newline is written as an escape, since `eval (...)` would split at a real one."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "'\\n'") + "'"
