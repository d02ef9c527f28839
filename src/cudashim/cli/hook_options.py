"""The options that `run` and `env` share, and the environment that they make."""

from __future__ import annotations

import argparse

from cudashim.intercept.variables import hooked, unhooked
from cudashim.system.machine import Machine


def add_hook_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with-cuda", action="store_true", help="give every host compile and link the toolkit, at the lowest priority"
    )


def hooked_environment(options: argparse.Namespace, machine: Machine) -> dict[str, str]:
    """Return the environment for a build. An earlier `env` is undone first, so twice equals once."""
    plain = Machine(unhooked(machine), machine.cwd)
    settings: dict[str, str | None] = {"CUDASHIM_WITH_CUDA": "1"} if options.with_cuda else {}
    return hooked(plain, settings)
