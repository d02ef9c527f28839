"""`cudashim env`."""

from __future__ import annotations

import argparse

import psutil

from cudashim.hooks.shells import SHELLS, commands
from cudashim.hooks.undo import unhooked
from cudashim.hooks.variables import hooked
from cudashim.store.machine import Machine


def add_hook_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with-cuda", action="store_true", help="give every host compile and link the toolkit, at the lowest priority"
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_hook_options(parser)
    parser.add_argument("--shell", choices=SHELLS, help="by default fish if that is the caller, else bash")
    parser.add_argument("--undo", action="store_true", help="print commands that take the hooks away again")
    parser.epilog = 'Use: eval "$(cudashim env)", or in fish: cudashim env | source'


def main(options: argparse.Namespace, machine: Machine) -> int:
    caller = psutil.Process().parent()
    shell = options.shell or ("fish" if caller and caller.name() == "fish" else "bash")
    plain = unhooked(machine)
    wanted = plain if options.undo else hooked(machine, options.with_cuda)
    hooks = {name for name, value in wanted.items() if plain.get(name) != value}
    for line in commands(shell, machine.environ, wanted, always=hooks):
        print(line)
    return 0
