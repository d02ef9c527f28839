"""`cudashim audit`."""

from __future__ import annotations

import argparse
import os
import sys

from cudashim.cli.reports.as_json import add_json_option, print_json
from cudashim.cli.reports.progress import progress
from cudashim.diagnosis.audit.auditor import audit
from cudashim.diagnosis.audit.rebuilding import rebuild_commands
from cudashim.diagnosis.audit.tree import Tree
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

_STATUSES = {"ok": 0, "problems": 1, "incomplete": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("build_dir", metavar="BUILD_DIR", help="it is only read")
    form = parser.add_mutually_exclusive_group()
    add_json_option(form)
    form.add_argument("--print0", action="store_true", help="print only the objects to rebuild, for xargs -0")


def main(options: argparse.Namespace, machine: Machine) -> int:
    folder = options.build_dir
    if not folder or not machine.is_dir(folder):
        raise UsageError(
            f"{folder}: {'not a directory' if folder and machine.identity(folder) else 'no such directory'}"
        )
    tree = Tree(machine.tidy(folder))
    with progress(
        machine, "Reading dependencies", sum(map(os.path.getsize, tree.ninja_logs + tree.depfiles))
    ) as advance:
        result = audit(machine, tree, advance)
    if options.json:
        print_json({**result.as_json(), "remedy": rebuild_commands(result, machine.cwd)})
    elif options.print0:
        sys.stdout.writelines(f"{path}\0" for path in result.rebuild)
    else:
        from cudashim.cli.reports.audit import AuditReport

        AuditReport(machine).draw(result)
    return _STATUSES[result.status]
