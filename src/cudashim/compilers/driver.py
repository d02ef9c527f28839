"""What cudashim has to know of a kind of compiler. Each kind is one module with a subclass and its DRIVER."""

from __future__ import annotations

import os

from cudashim.compilers.command import OWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Command
    from cudashim.compilers.facts import HostFacts, NvccFacts
    from cudashim.compilers.targets import Request
    from cudashim.system.machine import Machine


class Toolchain:
    """The compilers that one command runs."""

    def __init__(self, compiler: str, host: HostFacts, nvcc: NvccFacts | None = None) -> None:
        self.compiler = compiler
        # The compiler that preprocesses: this one, or the one beneath nvcc.
        self.host = host
        self.nvcc = nvcc


class Driver:
    name: str
    # Whether it leaves preprocessing and linking to another compiler.
    has_host_compiler = False
    # Whether it takes its C++ library from a GCC installation that it picks.
    borrows_gcc = False
    # The variables that hold more of its options.
    flag_variables: tuple[str, ...] = ()
    # The stage of the options that `for_host` spells.
    host_stage = OWN

    def parse(self, machine: Machine, compiler: str, argv: list[str], variables: dict[str, str]) -> Command:
        """Read a command, given the values of `flag_variables`. Raises UnparsableError."""
        raise NotImplementedError

    def probe(self, machine: Machine, compiler: str, command: Command) -> Toolchain:
        """Learn what the compilers add to a command, and complete the command with whatever depends on that."""
        raise NotImplementedError

    def host_link(self, machine: Machine, compiler: str, words: list[str]) -> list[str]:
        """Return the gcc or clang command that carries out a link with these options and an empty input."""
        return [compiler, *words, os.devnull]

    def request(self, machine: Machine, compiler: str, command: Command) -> Request | None:
        """Return the GPU architectures that a command asks for; None if this compiler makes no device code."""
        return None

    def executable(self, machine: Machine, path: str) -> str:
        """Return the name by which the compiler at `path` has to be called."""
        return path

    def for_host(self, words: list[str]) -> list[str]:
        """Spell options of gcc and clang so that they reach that compiler."""
        return words

    def for_linker(self, words: list[str]) -> list[str]:
        """Spell options of the linker. A -L among them is searched after the driver's own directories."""
        return [word for option in words for word in ("-Xlinker", option)]

    def library_path(self, folder: str, first: bool) -> list[str]:
        """Spell a library directory, for the start of argv if it is to be searched `first`, else for its end."""
        return [f"-L{folder}"] if first else self.for_linker([f"-L{folder}"])

    def stages_for(self, paths: list[str]) -> list[int]:
        """Return the stages at which flags can name these directories, the plainest first."""
        return [OWN]
