"""`cudashim run -- CMD`."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Iterable

from cudashim.cli.hook_options import add_hook_options, hooked_environment
from cudashim.diagnosis.after_build import Witness
from cudashim.diagnosis.stale import StaleObjects
from cudashim.diagnosis.summary import summary
from cudashim.intercept.child import end_like_child
from cudashim.intercept.session import Session
from cudashim.launch.process import become
from cudashim.plan.call import program
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    add_hook_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="edit no call, and report what would be edited")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- CMD...", help="the build command")
    parser.epilog = "Example: cudashim run -- python setup.py install"


def main(options: argparse.Namespace, machine: Machine) -> int:
    argv = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not argv:
        raise UsageError("run: no command given, as in `cudashim run -- make`")
    if machine.switched_on("CUDASHIM_DISABLE"):
        become(program(machine, argv[0]), argv, machine.environ)
    environ = hooked_environment(options, machine)
    environ.update({"CUDASHIM_DRY_RUN": "1"} if options.dry_run else {})
    building = Machine(environ, machine.cwd)
    executable = program(building, argv[0])

    stale = StaleObjects(building, argv, options.dry_run)
    _say(stale.before_build())
    while True:
        witness = Witness(building, argv, options)
        session = Session(executable, argv, environ, witness.look)
        _say(summary(building, session, options.dry_run))
        verdict = stale.after_build(session)
        _say(verdict.lines)
        if not verdict.build_again:
            break
    # Any other signal is the user's doing, but the kernel sends this one when memory runs out.
    if (session.status >= 0 or session.status == -signal.SIGKILL) and not verdict.refused:
        _say(witness.notes(session))
    return 1 if verdict.refused else end_like_child(session.status)


def _say(lines: Iterable[str]) -> None:
    try:
        for line in lines:  # An indented line is a command to paste.
            print(line if line.startswith(" ") else f"cudashim: {line}", file=sys.stderr, flush=True)
    except OSError:  # The build's status matters more than our summary.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
