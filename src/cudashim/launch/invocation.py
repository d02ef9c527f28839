"""Who is being called: the caches in front, the real compiler, and the environment it should get."""

from __future__ import annotations

import os

from cudashim.errors import NotExecutableError, NotFoundError
from cudashim.parse.host import BACKENDS, LANGUAGE_OF_SUFFIX
from cudashim.toolchain.lookup import (
    beside_its_profile,
    family_of,
    family_of_name,
    find_compiler,
    is_shim,
    names_cudashim,
    real_cache,
    which,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

_MAX_LAUNCHER_WORDS = 16


class Invocation:
    def __init__(self, wrappers: list[str], compiler: str, argv: list[str], family: str | None) -> None:
        # ccache and its kin, as they will stand before the compiler.
        self.wrappers = wrappers
        self.compiler = compiler
        self.argv = argv
        # None for a program that we do not know, which runs untouched.
        self.family = family
        # The link through which nvcc was called, if we had to follow it.
        self.followed_link = ""


def resolve(machine: Machine, words: list[str]) -> Invocation:
    """`words` is a compiler command, perhaps behind caches and cudashim itself."""
    words = [real_cache(machine, word) for word in words[:_MAX_LAUNCHER_WORDS]] + words[_MAX_LAUNCHER_WORDS:]
    start = _compiler_position(machine, words)
    wrappers = [word for word in words[:start] if not names_cudashim(word)]
    words = words[start:]
    called = words[0]
    name = os.path.basename(called)
    if name in BACKENDS and is_shim(machine, called):
        compiler = _backend(machine, name)
        return Invocation([], compiler, [compiler, *words[1:]], "gcc")
    if family_of_name(called) is None and not ("/" in called and is_shim(machine, called)):
        compiler = program(machine, called)
        return Invocation(wrappers, compiler, words, family_of_name(machine.real(compiler)))

    found = find_compiler(machine, called)
    if found is None:
        if "/" in called and not machine.identity(called):
            raise NotFoundError(f"{called}: no such compiler there")
        raise NotFoundError(f"{name}: no such compiler on PATH")
    named = set(map(os.path.basename, wrappers))
    wrappers += [wrapper for wrapper in found.wrappers if os.path.basename(wrapper) not in named]
    family = family_of(machine, found.path)
    compiler = program(machine, beside_its_profile(machine, found.path) if family == "nvcc" else found.path)
    # gcc and nvcc find their own files by looking argv[0] up on PATH.
    by_name = family and called != compiler and machine.getenv("PATH") and which(machine, name) == compiler
    first = name if by_name else compiler
    invocation = Invocation(wrappers, compiler, [first, *words[1:]], family)
    invocation.followed_link = found.path if compiler != found.path else ""
    return invocation


def program(machine: Machine, name: str) -> str:
    """The file that a shell would run, or the shell's error."""
    path = which(machine, name)
    if path is None or not machine.identity(path):
        raise NotFoundError(f"{name}: command not found")
    if not machine.is_program(path):
        raise NotExecutableError(f"{name}: {'is a directory' if machine.is_dir(path) else 'permission denied'}")
    return path


def _compiler_position(machine: Machine, words: list[str]) -> int:
    """Whatever stands before the compiler is another launcher, perhaps with options of its own."""
    for position, word in enumerate(words[:_MAX_LAUNCHER_WORDS]):
        previous = words[position - 1] if position else ""
        name, equals, _ = word.partition("=")
        is_value = previous in ("-ccbin", "--compiler-bindir", "-o") or (equals and "/" not in name)
        may_be_value = previous.startswith("-") and not (word[:1] == "/" and machine.is_file(word))
        if family_of_name(word) and not is_value and not may_be_value:
            return position
        if word == "-c" or word.rpartition(".")[2] in LANGUAGE_OF_SUFFIX:
            break
    return 0


def _backend(machine: Machine, name: str) -> str:
    """The real cc1 or cc1plus of the gcc that is running us."""
    driver = find_compiler(machine, machine.getenv("COLLECT_GCC") or "gcc")
    if driver is None:
        raise NotFoundError(f"{name}: the gcc that it belongs to is not on PATH")
    prefixes = machine.getenv("GCC_EXEC_PREFIX"), machine.getenv("COMPILER_PATH")

    def ask_driver(inner: Machine) -> str:
        from cudashim.toolchain.probe import ask

        return program(inner, ask(inner, [driver.path, f"-print-prog-name={name}"])[1].strip())

    return machine.cached(("backend", machine.absolute(driver.path), name, prefixes), ask_driver)
