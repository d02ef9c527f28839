"""`cudashim run -- CMD`."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile

from cudashim.cli.env import add_hook_options
from cudashim.diagnosis.after_build import notes
from cudashim.errors import UsageError
from cudashim.hooks.child import end_like_child, run_child
from cudashim.hooks.summary import Tally, summary
from cudashim.hooks.variables import hooked
from cudashim.hooks.watch import Watch
from cudashim.launch.invocation import program
from cudashim.launch.process import become
from cudashim.policy.discovery import load_policy
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import BUILD_TOOLS, CACHES, LAUNCHER, family_of_name


def configure(parser: argparse.ArgumentParser) -> None:
    add_hook_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- CMD...", help="the build command")


def main(options: argparse.Namespace, machine: Machine) -> int:
    argv = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not argv:
        raise UsageError("run: no command given, as in `cudashim run -- make`")
    executable = program(machine, argv[0])
    if machine.switched_on("CUDASHIM_DISABLE"):
        become(executable, argv, machine.environ)
    filters_architectures = bool(load_policy(machine, []).architectures)
    environ = hooked(machine, options.with_cuda)
    if family_of_name(argv[0]) or os.path.basename(argv[0]) in (*BUILD_TOOLS, *CACHES):
        argv = [LAUNCHER, *argv]
        executable = shutil.which(LAUNCHER, path=environ["PATH"]) or LAUNCHER

    with tempfile.NamedTemporaryFile(prefix="cudashim-run-") as log:
        environ["CUDASHIM_TALLY"] = log.name
        watch = Watch()
        status = run_child(executable, argv, environ, watch.tick)
        tally = Tally(log)

    lines = list(summary(tally, watch.unhooked, filters_architectures))
    if status >= 0:
        lines += notes(machine, tally.sample, failed=status > 0)
    try:
        for line in lines:  # An indented line is a command to paste.
            print(line if line.startswith(" ") else f"cudashim: {line}", file=sys.stderr, flush=True)
    except OSError:  # The build's status matters more than our summary.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    return end_like_child(status)
