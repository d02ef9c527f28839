"""The entry point. A warm compile runs this, `process`, `recipe` and `store.cache`, and nothing else."""

import sys

from cudashim.launch import process, recipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def main(argv: "list[str]") -> "NoReturn":
    """`argv[0]` says which way in this is: `cudashim`, the hooks' launcher, or a shim named for a compiler."""
    process.die_quietly_on_interrupt()
    compiling = True
    try:
        environ = process.original_environment()
        cwd = process.working_directory()
        if argv[1:2] == ["--identify"]:
            from cudashim.launch.compiler_check import identify

            sys.exit(identify(argv[2:], environ, cwd))
        known: recipe.Recipe | None = recipe.recall(argv, environ, cwd)
        if known is None and _is_subcommand(argv):
            from cudashim.cli.main import main as run_subcommand

            compiling = False
            sys.exit(run_subcommand(argv[1:], environ, cwd))
        if known is None:
            from cudashim.launch.prepare import prepare_and_remember

            known = prepare_and_remember(argv, environ, cwd)
        process.become(*recipe.follow(known, argv, environ, cwd))
    except Exception as error:
        _fail(error, compiling)


def _is_subcommand(argv: "list[str]") -> bool:
    called_as = argv[0].rpartition("/")[2]
    if not called_as.startswith("cudashim"):
        return False
    from cudashim.cli.commands import COMMANDS

    # Behind the hooks' launcher, `env` is the program: `env;CCACHE_BASEDIR=...;ccache` is a common launcher.
    return len(argv) == 1 or argv[1].startswith("-") or (argv[1] in COMMANDS and called_as != "cudashim-launch")


def _fail(error: Exception, compiling: bool) -> "NoReturn":
    from cudashim.errors import CudashimError, NotExecutableError, NotFoundError

    if isinstance(error, CudashimError):
        message, status = str(error), error.status
    else:
        message, status = f"internal error: {error!r}", 2
    if compiling and not isinstance(error, (NotFoundError, NotExecutableError)):
        message = message.replace("\n", "\\n") + "; CUDASHIM_DISABLE=1 compiles without cudashim"
    print(f"cudashim: {message}", file=sys.stderr)
    sys.exit(status)
