"""`cudashim shims`."""

from __future__ import annotations

import argparse

from cudashim.intercept.shims import needs_nvcc, shim_directory
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nvcc", action="store_true", help="have an nvcc shim even where its host compiler's would do")
    parser.epilog = 'Put it first on PATH: export PATH="$(cudashim shims):$PATH"'


def main(options: argparse.Namespace, machine: Machine) -> int:
    folder = shim_directory(machine, options.nvcc or needs_nvcc(machine))
    if ":" in folder:
        raise UsageError(f"{folder} cannot go on PATH, as it has a colon; set XDG_DATA_HOME to a path without one")
    print(folder)
    return 0
