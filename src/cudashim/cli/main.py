"""Dispatch to a subcommand, importing only the one that runs."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys

from cudashim.cli.commands import COMMANDS
from cudashim.system.errors import UsageError
from cudashim.system.installation import reach_libraries
from cudashim.system.machine import Machine
from cudashim.version import VERSION

_EPILOG = """\
as a launcher:
  cudashim [ccache|sccache|distcc] COMPILER ARGS...

examples:
  cudashim run -- python setup.py install        fix a whole build
  cudashim run --toolkit auto --arch native -- pip install --no-build-isolation mamba-ssm
  cmake -DCMAKE_CUDA_COMPILER_LAUNCHER=cudashim  fix a CMake tree for good
  export PATH="$(cudashim shims):$PATH"          fix the compilers that are called by name
  cudashim explain -- nvcc -c kernel.cu          show what would change, and why

variables:
  CUDASHIM_DISABLE=1   run compilers untouched
  CUDASHIM_CONFIG      a policy file, or the name of a shipped policy
  CUDASHIM_TOOLKIT     the toolkit root for host compiles
  CUDASHIM_CACHE_DIR   where probe results and plans are cached
  CUDASHIM_LOG         a file that gets one JSON line per compile
  CUDASHIM_DEBUG=1     show a traceback for an error
"""


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cudashim",
        description="Correct the compiler calls of a CUDA build, then run the real compiler.",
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
