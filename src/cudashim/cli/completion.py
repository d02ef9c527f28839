"""`cudashim completion`."""

from __future__ import annotations

import argparse

import shtab

from cudashim.cli.main import build_parser
from cudashim.system.machine import Machine

_FILE_METAVARS = ("FILE", "OUT", "SOURCE")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.epilog = 'Use: eval "$(cudashim completion bash)", the same for zsh, or: cudashim completion fish | source'


def main(options: argparse.Namespace, machine: Machine) -> int:
    parser = build_parser()
    _mark_paths(parser)
    print(shtab.complete(parser, options.shell))
    return 0


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    """An argument's metavar says whether it is a path, so no subcommand has to know of shtab."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                _mark_paths(subparser)
        elif str(action.metavar).endswith("DIR"):
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.metavar in _FILE_METAVARS or action.nargs == argparse.REMAINDER:
            vars(action)["complete"] = shtab.FILE
