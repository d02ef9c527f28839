"""Dispatch to a subcommand, importing only the one that runs."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys

from cudashim.cli.commands import COMMANDS
from cudashim.errors import UsageError
from cudashim.installation import reach_libraries
from cudashim.store.machine import Machine
from cudashim.version import VERSION

_EPILOG = """\
as a launcher:
  cudashim [ccache|sccache|distcc] COMPILER ARGS...

variables:
  CUDASHIM_DISABLE=1   run compilers untouched
  CUDASHIM_CONFIG      a policy file, or the name of a shipped policy
  CUDASHIM_TOOLKIT     the toolkit root for host compiles
  CUDASHIM_CACHE_DIR   where probe results and plans are cached
  CUDASHIM_LOG         a file that gets one JSON line per compile
"""


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cudashim",
        description="Put the right CUDA headers first, then run the real compiler.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"cudashim {VERSION}")
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=summary)
        if only in (None, name):
            module = importlib.import_module(f"cudashim.cli.{name}")
            module.configure(subparser)
            subparser.set_defaults(main=module.main)
    return parser


def main(arguments: list[str], environ: dict[str, str], cwd: str) -> int:
    os.environ.clear()  # Libraries and children should see what our caller set, not what the script's shell made of it.
    os.environ.update(environ)
    reach_libraries()
    # Lets a command remove its half-written files on Ctrl-C.
    if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="surrogateescape")
    options = build_parser(only=arguments[0] if arguments else "").parse_args(arguments)
    try:
        status: int = options.main(options, Machine(environ, cwd))
        print(end="", flush=True)  # Unlike `sys.stdout.flush`, this allows for a closed stream.
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
    return status
