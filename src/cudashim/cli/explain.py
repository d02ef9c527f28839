"""`cudashim explain`."""

from __future__ import annotations

import argparse
import os

from cudashim.cli.reports.as_json import add_json_option, print_json
from cudashim.compilers.names import LANGUAGE_OF_SUFFIX
from cudashim.diagnosis.explanation import explain
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [--json] [--header HEADER] -- COMPILER ARGS...\n"
        "       %(prog)s [--json] [--header HEADER] [--compdb FILE] SOURCE"
    )
    add_json_option(parser)
    parser.add_argument("--header", help="trace one header, such as cub/cub.cuh")
    parser.add_argument(
        "-p", "--compdb", metavar="FILE", help="the compile_commands.json that has SOURCE, or its directory"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="a compile, or just its source")
    parser.set_defaults(parser=parser)


def main(options: argparse.Namespace, machine: Machine) -> int:
    compiling, words = machine, _command_or_source(options)
    if len(words) == 1 and (options.compdb or _is_source(words[0])):
        compiling, words = _from_database(machine, options.compdb, words[0])
    elif options.compdb or not words:
        raise UsageError("explain: give either `-- COMPILER ARGS...` or one SOURCE of a compile_commands.json")
    data = explain(compiling, words, options.header and options.header.strip('<>"'))
    if options.json:
        print_json(data)
    else:
        from cudashim.cli.reports.explain import ExplainReport

        ExplainReport(machine, data).draw()
    return 0


def _command_or_source(options: argparse.Namespace) -> list[str]:
    """Options may follow a source or a database, but all that follows a compiler is the compiler's."""
    words: list[str] = options.words
    sources = []
    while words and (_is_source(words[0]) or words[0].endswith(".json")):
        if _is_source(words[0]):
            sources.append(words[0])
        else:
            options.compdb = words[0]
        words = options.parser.parse_args(words[1:], options).words
    return sources + (words[1:] if words[:1] == ["--"] else words)


def _is_source(word: str) -> bool:
    return os.path.splitext(word)[1][1:] in LANGUAGE_OF_SUFFIX and not word.startswith("-")


def _from_database(machine: Machine, path: str | None, source: str) -> tuple[Machine, list[str]]:
    from cudashim.diagnosis.database.lookup import entries_for, nearest_database

    entry = entries_for(machine, path or nearest_database(machine, source), source)[0]
    if not machine.is_dir(entry.directory):
        raise UsageError(f"{source}: its entry's directory {entry.directory} does not exist")
    return Machine(machine.environ, entry.directory, machine), entry.words
