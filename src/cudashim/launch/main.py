"""The entry point. A warm compile runs only this, `process`, `plans`, `system.cache` and `system.retired`."""

import sys

from cudashim.launch import plans, process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from cudashim.plan.model import Plan


def main(argv: "list[str]") -> "NoReturn":
    """`argv[0]` says which way in this is: `cudashim`, the launcher among the shims, or a shim for a compiler."""
    process.die_quietly_on_interrupt()
    environ = process.original_environment()
    compiling = True
    try:
        cwd = process.working_directory()
        plan = plans.recall(argv, environ, cwd)
        if plan is None and _is_subcommand(argv):
            from cudashim.cli.main import main as run_subcommand

            compiling = False
            sys.exit(run_subcommand(argv[1:], environ, cwd))
        if plan is None:
            plan = _planned(argv, environ, cwd)
        program, command, changed = plans.apply(plan, argv, environ)
        if plan["warnings"] or "CUDASHIM_LOG" in environ or "CUDASHIM_RUN" in environ:
            from cudashim.launch.log import announce

            changed.update(announce(plan, argv, command, environ, cwd))
        process.become(program, command, changed)
    except Exception as error:
        if environ.get("CUDASHIM_DEBUG", "0") not in ("", "0"):
            raise
        _fail(error, compiling)


def _planned(argv: "list[str]", environ: "dict[str, str]", cwd: str) -> "Plan":
    import gc

    from cudashim.launch import preload

    gc.disable()  # This process ends in an exec, so collecting would only cost time.
    stored = preload.load(environ)
    from cudashim.launch.prepare import prepare
    from cudashim.system.machine import Machine

    machine = Machine(environ, cwd)
    plan = prepare(machine, argv)
    preload.save(machine, stored)
    return plan


def _is_subcommand(argv: "list[str]") -> bool:
    called_as = argv[0].rpartition("/")[2]
    if not called_as.startswith("cudashim") or argv[1:2] == [plans.HOOKED]:
        return False
    from cudashim.cli.commands import COMMANDS

    # Behind the shims' launcher, `env` is the program: `env;CCACHE_BASEDIR=...;ccache` is a common launcher.
    return len(argv) == 1 or argv[1].startswith("-") or (argv[1] in COMMANDS and called_as != "cudashim-launch")


def _fail(error: Exception, compiling: bool) -> "NoReturn":
    from cudashim.system.errors import CudashimError, NotExecutableError, NotFoundError

    if isinstance(error, CudashimError):
        message, status = str(error), error.status
    else:
        message, status = f"internal error: {error!r} (CUDASHIM_DEBUG=1 shows where)", 2
    if compiling and not isinstance(error, (NotFoundError, NotExecutableError)):
        message = message.replace("\n", "\\n") + "; CUDASHIM_DISABLE=1 compiles without cudashim"
    print(f"cudashim: {message}", file=sys.stderr)
    sys.exit(status)
