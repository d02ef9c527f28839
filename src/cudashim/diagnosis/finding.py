"""One diagnosis and its remedy."""

from __future__ import annotations

from typing import Any, NamedTuple

# Who has to act. Nobody has to act on a note, so it does not change the exit status.
CUDASHIM, USER, NOBODY = "cudashim", "user", "nobody"
AUTO = "auto"


class Finding(NamedTuple):
    kind: str
    summary: str
    advice: str
    # Shell commands, to be run in this order.
    remedy: list[str]
    fixer: str = USER
    # The value of --toolkit that serves in place of the remedy, if any does.
    toolkit: str = ""
    # What to add, when the build is run again, to the options of `run` and to the build's own arguments.
    run_options: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("kind", "summary", "advice", "remedy", "fixer")}


def needs_toolchain(kind: str, summary: str, toolkit: str = AUTO) -> Finding:
    """Return a finding whose only remedy is to have cudashim choose the toolchain."""
    what = "a toolchain that fits" if toolkit == AUTO else f"CUDA {toolkit}"
    advice = f"Give this shell {what}, or give `cudashim run` the same option:"
    return Finding(kind, summary, advice, [f'eval "$(cudashim env --toolkit {toolkit})"'], toolkit=toolkit)
