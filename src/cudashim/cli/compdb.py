"""`cudashim compdb`."""

from __future__ import annotations

import argparse
import os
import stat
import sys

from cudashim.diagnosis.database.entries import Database
from cudashim.diagnosis.database.rewriting import Rewriter
from cudashim.errors import UsageError
from cudashim.reports.progress import progress
from cudashim.store.machine import Machine
from cudashim.store.private import write_atomically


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
        _write(options.output, data)
        messages.append(f"{options.output}: {rewriter.edited:,} of {rewriter.entries:,} entries edited")
    for message in messages:
        print(f"cudashim: {message}", file=sys.stderr)
    return int(bool(rewriter.failures))


def _write(path: str, data: bytes) -> None:
    """A link stays a link, a file keeps its permissions, and a device or a pipe is not replaced."""
    try:
        if not os.path.exists(path):
            write_atomically(os.path.realpath(path), data)
        elif stat.S_ISREG(mode := os.stat(path).st_mode):
            write_atomically(os.path.realpath(path), data, stat.S_IMODE(mode))
            os.chmod(path, stat.S_IMODE(mode))
        else:
            with open(path, "wb") as stream:
                stream.write(data)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
