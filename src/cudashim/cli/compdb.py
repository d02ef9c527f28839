"""`cudashim compdb`."""

from __future__ import annotations

import argparse
import sys

from cudashim.cli.output import write_output
from cudashim.cli.reports.progress import progress
from cudashim.diagnosis.database.entries import Database
from cudashim.diagnosis.database.rewriting import Rewriter
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a compile_commands.json, or its directory")
    parser.add_argument("-o", "--output", metavar="OUT", help="it may be FILE; by default standard output")


def main(options: argparse.Namespace, machine: Machine) -> int:
    database = Database(options.file)
    rewriter = Rewriter(machine, database)
    with progress(machine, "Planning compiles", len(database.text)) as advance:
        data = rewriter.rewrite(advance)
    messages = list(rewriter.warnings)
    messages += [f"{reason}; entries left as they were: {count:,}" for reason, count in rewriter.failures.items()]
    if options.output in (None, "-", "/dev/stdout"):
        sys.stdout.buffer.write(data)
    else:
        write_output(options.output, data)
        messages.append(f"{options.output}: {rewriter.edited:,} of {rewriter.entries:,} entries edited")
    for message in messages:
        print(f"cudashim: {message}", file=sys.stderr)
    return int(bool(rewriter.failures))
