"""`cudashim shims`."""

from __future__ import annotations

import argparse

from cudashim.hooks.shims import general_shims
from cudashim.store.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Put it first on PATH: export PATH="$(cudashim shims):$PATH"'


def main(options: argparse.Namespace, machine: Machine) -> int:
    print(general_shims(machine))
    return 0
