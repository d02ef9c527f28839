"""A command together with the facts of the compilers it runs."""

from __future__ import annotations

from cudashim.parse.host import parse_forwarded, parse_host
from cudashim.parse.nvcc import parse_nvcc
from cudashim.toolchain.facts import HostFacts, host_facts, nvcc_facts
from cudashim.toolchain.lookup import family_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.store.machine import Machine
    from cudashim.toolchain.facts import NvccFacts


class Toolchain:
    def __init__(self, compiler: str, host: HostFacts, nvcc: NvccFacts | None = None) -> None:
        self.compiler = compiler
        # The compiler that preprocesses: this one, or the one beneath nvcc.
        self.host = host
        self.nvcc = nvcc


def parse(machine: Machine, argv: list[str], family: str, variables: dict[str, str]) -> Command:
    return parse_nvcc(argv, variables, machine) if family == "nvcc" else parse_host(argv, family, machine)


def toolchain_of(machine: Machine, compiler: str, command: Command) -> Toolchain:
    """For nvcc this also completes the command: what its forwarded options mean depends on the host compiler."""
    if command.family != "nvcc":
        return Toolchain(compiler, host_facts(machine, compiler, command.language, command.probe_options))
    nvcc = nvcc_facts(machine, compiler, command.probe_options)
    host = nvcc.host_compiler
    parse_forwarded(command, (host and family_of(machine, host)) or "gcc", machine)
    language = "c" if command.language == "c" else "c++"
    facts = host_facts(machine, host, language, command.host_probe_options) if host else HostFacts({})
    return Toolchain(compiler, facts, nvcc)
