"""`cudashim env`."""

from __future__ import annotations

import argparse
import shutil
import sys

import psutil

from cudashim.cli.hook_options import add_hook_options, hooked_environment
from cudashim.intercept import activation
from cudashim.intercept.hook import LIBRARY
from cudashim.intercept.shells import SHELLS, commands
from cudashim.intercept.variables import HOOK, unhooked
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    add_hook_options(parser)
    parser.add_argument("--shell", choices=SHELLS, help="by default fish if that is the caller, else bash")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--undo", action="store_true", help="print commands that take the hook away again")
    mode("--install", action="store_true", help="hook the active conda env whenever it is activated")
    mode("--uninstall", action="store_true", help="stop doing so")
    parser.epilog = 'Use: eval "$(cudashim env)", or in fish: cudashim env | source'


def main(options: argparse.Namespace, machine: Machine) -> int:
    if options.install or options.uninstall:
        return _change_activation(options, machine)
    caller = psutil.Process().parent()
    shell = options.shell or ("fish" if caller and caller.name() == "fish" else "bash")
    plain = unhooked(machine)
    wanted = dict(plain) if options.undo else hooked_environment(options, machine)
    if options.undo and caller and LIBRARY in machine.text(f"/proc/{caller.pid}/maps"):
        wanted[HOOK] = ""  # The shell itself has the hook loaded, which would put the variables back.
    ours = {name for name, value in wanted.items() if plain.get(name) != value}
    for line in commands(shell, machine.environ, wanted, always=ours):
        print(line)
    return 0


def _change_activation(options: argparse.Namespace, machine: Machine) -> int:
    prefix = machine.getenv("CONDA_PREFIX")
    if options.uninstall:
        removed = activation.uninstall(machine, prefix)
        print(f"cudashim: {prefix} {'is no longer' if removed else 'was not'} hooked on activation", file=sys.stderr)
        return 0
    if any(vars(options).get(name) for name in ("with_cuda", "toolkit", "arch")):
        raise UsageError("env --install takes no other option; put what you want always in a policy")
    command = sys.argv[0] if sys.argv[0].endswith("/cudashim") else shutil.which("cudashim")
    if not command:
        raise UsageError("env --install needs the `cudashim` command on PATH")
    hooked_environment(options, machine)  # What would fail at each activation fails here instead.
    activation.install(machine, prefix, machine.absolute(command))
    print(f"cudashim: {prefix} is hooked from its next activation on", file=sys.stderr)
    return 0
