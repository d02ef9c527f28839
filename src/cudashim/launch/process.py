"""Undo what starting Python did to this process, and become another program."""

import _signal  # type: ignore[import-not-found]
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# As much of the environment as the script's shell passes on, in hexadecimal, beside the environment itself.
_CARRIED_BYTES = 131072


def die_quietly_on_interrupt() -> None:
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)


def original_environment() -> "dict[str, str]":
    """Return the environment as our caller gave it: Python adds LC_CTYPE, and the script's shell changes more."""
    block = b""
    part = 1
    while digits := posix.environ.get(b"CUDASHIM_ENVIRON_%d" % part):
        block += bytes.fromhex(digits.decode())
        part += 1
    if len(block) == _CARRIED_BYTES:  # The rest of a huge environment is as the shell left it.
        inherited = (b"=".join(item) for item in posix.environ.items() if not item[0].startswith(b"CUDASHIM_ENVIRON_"))
        block = b"\0".join([block.rpartition(b"\0")[0], *inherited])
    if not block:
        try:
            with open("/proc/self/environ", "rb", buffering=0) as file:
                block = file.read()
        except OSError:
            block = b"\0".join(b"=".join(item) for item in posix.environ.items())
    return as_environment(block.decode(sys.getfilesystemencoding(), "surrogateescape").split("\0"))


def as_environment(items: "list[str]") -> "dict[str, str]":
    environ: dict[str, str] = {}
    for item in items:
        name, equals, value = item.partition("=")
        if name and equals:
            environ.setdefault(name, value)
    return environ


def working_directory() -> str:
    try:
        return posix.getcwd()
    except OSError:  # Deleted; a command of absolute paths still works.
        return "/proc/self/cwd"


def become(program: str, argv: "list[str]", environ: "dict[str, str]") -> "NoReturn":
    """Exec a program. No other code of ours does."""
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    try:
        posix.execve(program, argv, environ)
    except OSError as error:
        import errno

        from cudashim.system.errors import NotExecutableError, NotFoundError

        if error.errno == errno.ENOEXEC:  # A script with no "#!" line, which a shell or make would run.
            become("/bin/sh", ["sh", program, *argv[1:]], environ)
        failure = NotFoundError if error.errno == errno.ENOENT else NotExecutableError
        raise failure(f"{program}: {error.strerror}") from error
