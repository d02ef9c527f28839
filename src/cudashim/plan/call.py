"""A Call is what was asked: which compiler, behind which wrappers, with which words, and by whom."""

from __future__ import annotations

import os

from cudashim.compilers.lookup import driver_of, find_compiler, is_shim, names_cudashim, which
from cudashim.compilers.names import LANGUAGE_OF_SUFFIX, WRAPPERS, is_compiler
from cudashim.system.errors import NotExecutableError, NotFoundError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.driver import Driver
    from cudashim.system.machine import Machine

_MAX_LAUNCHER_WORDS = 16


class Call:
    """It never changes once it is made."""

    def __init__(self, machine: Machine, program: str, lead: list[str], compiler: str, words: list[str], start: int):
        # The file to exec, and its argv up to and including the compiler's name.
        self.program = program
        self.lead = lead
        # The real compiler, and its driver: None for a program that we do not know.
        self.compiler = compiler
        self.driver: Driver | None = driver_of(machine, compiler)
        # The words as they reached cudashim, and the place among them of the compiler's name.
        self.words = words
        self.start = start

    @property
    def wrappers(self) -> list[str]:
        """Return ccache and its kin, as they stand before the compiler."""
        return self.lead[:-1]

    @property
    def argv(self) -> list[str]:
        return [self.lead[-1], *self.words[self.start + 1 :]]


def resolve(machine: Machine, words: list[str], first: int = 0) -> Call:
    """Resolve a command that starts at `words[first]`, in which shims, caches and cudashim may precede the compiler."""
    start = _compiler_position(machine, words, first)
    wrappers = [_behind_shim(machine, word) for word in words[first:start] if not names_cudashim(word)]
    called = words[start]
    name = os.path.basename(called)
    if not is_compiler(called) and not ("/" in called and is_shim(machine, called)):
        compiler = program(machine, called)
        return Call(
            machine,
            program(machine, wrappers[0]) if wrappers else compiler,
            [*wrappers, called],
            compiler,
            words,
            start,
        )

    found = find_compiler(machine, called)
    if found is None:
        if "/" in called and not machine.identity(called):
            raise NotFoundError(f"{called}: no such compiler there")
        raise NotFoundError(f"{name}: no such {'compiler' if is_compiler(name) else 'program'} on PATH")
    named = set(map(os.path.basename, wrappers))
    wrappers += [wrapper for wrapper in found.wrappers if os.path.basename(wrapper) not in named]
    compiler = program(machine, found.path)
    # gcc and nvcc find their own files by looking argv[0] up on PATH.
    by_name = is_compiler(name) and called != compiler and machine.getenv("PATH") and which(machine, name) == compiler
    lead = [*wrappers, name if by_name else compiler]
    return Call(machine, program(machine, wrappers[0]) if wrappers else compiler, lead, compiler, words, start)


def intercepted(machine: Machine, path: str, words: list[str], first: int) -> Call:
    """Resolve an exec of the file `path`, whose argv starts at `words[first]`. It stays the program that runs."""
    start, name = first, os.path.basename(words[first])
    if os.path.basename(machine.real(path)) not in WRAPPERS:
        return Call(machine, path, [words[first]], path, words, first)
    if name in WRAPPERS:  # Otherwise a link in a compiler's name leads to it.
        settings = (word for word in words[first + 1 : -1] if not _stands_before_compiler(word))
        start = words.index(next(settings, words[-1]), first)
        name = words[start]
    found = None if name.startswith("-") else find_compiler(machine, name)
    return Call(machine, path, words[first : start + 1], found.path if found else path, words, start)


def program(machine: Machine, name: str) -> str:
    """Return the file that a shell would run, or raise the shell's error."""
    path = which(machine, name)
    if path is None or not machine.identity(path):
        raise NotFoundError(f"{name}: command not found")
    if not machine.is_program(path):
        raise NotExecutableError(f"{name}: {'is a directory' if machine.is_dir(path) else 'permission denied'}")
    return path


def _stands_before_compiler(word: str) -> bool:
    return os.path.basename(word) in WRAPPERS or names_cudashim(word) or _is_assignment(word)


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and "/" not in name and not name.startswith("-")


def _behind_shim(machine: Machine, word: str) -> str:
    found = "/" in word and not _is_assignment(word) and is_shim(machine, word) and find_compiler(machine, word)
    return found.path if found else word


def _compiler_position(machine: Machine, words: list[str], first: int) -> int:
    """Find the compiler among a launcher's words, where other launchers and their options may come first.

    Past the first word, a compiler's name counts only if it is a program and gets arguments: `make all-gcc` and
    `cmake ../src/clang` name none. Of two in a row, as Kokkos' launcher has them, the second is the command.
    """

    def is_command(position: int) -> bool:
        word, previous = words[position], words[position - 1]
        if not is_compiler(word) or word.startswith("-") or _is_assignment(word):
            return False
        if all(map(_stands_before_compiler, words[first:position])):
            return True
        may_be_value = previous.startswith("-") and (
            word[0] != "/" or previous in ("-ccbin", "--compiler-bindir", "-o")
        )
        return not may_be_value and any(map(_is_argument, words[position + 1 :])) and _exists(machine, word)

    for position in range(first, min(len(words), first + _MAX_LAUNCHER_WORDS)):
        if is_command(position):
            repeated = position > first and position + 1 < len(words) and is_command(position + 1)
            return position + repeated
        if words[position] == "-c" or _is_source(words[position]):
            break
    return next((place for place in range(first, len(words)) if not names_cudashim(words[place])), first)


def _is_source(word: str) -> bool:
    return "." in word and word.rpartition(".")[2] in LANGUAGE_OF_SUFFIX


def _is_argument(word: str) -> bool:
    return _is_source(word) or word.startswith("@") or word.endswith(".o") or word in ("-c", "-o", "-E")


def _exists(machine: Machine, word: str) -> bool:
    found = find_compiler(machine, word)
    return found is not None and machine.is_program(found.path)
