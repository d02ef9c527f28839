"""nvcc, with its variables, its options files and the host compiler beneath it."""

from __future__ import annotations

import os

from cudashim.compilers.command import FLAG, FORWARDED, OWN, PASSED_ON, SYSTEM, USER, Command, Mention
from cudashim.compilers.driver import Driver, Toolchain
from cudashim.compilers.facts import HostFacts, host_facts, nvcc_facts
from cudashim.compilers.lookup import beside_its_profile, host_driver_of
from cudashim.compilers.names import LANGUAGE_OF_SUFFIX
from cudashim.compilers.nvcc_options import NVCC
from cudashim.compilers.options import Word
from cudashim.compilers.response_files import ResponseFiles
from cudashim.compilers.words import (
    nvcc_file_words,
    nvcc_forwarded_value,
    nvcc_forwarded_words,
    nvcc_path_list,
    nvcc_variable_words,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.options import Option
    from cudashim.compilers.targets import Request
    from cudashim.system.machine import Machine

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
# nvcc splits its own options at commas and pastes them into a shell command between double quotes.
_UNSAFE = frozenset("\"'\\,`\n")


class Nvcc(Driver):
    name = "nvcc"
    has_host_compiler = True
    flag_variables = FLAG_VARIABLES
    host_stage = FORWARDED

    def parse(self, machine: Machine, compiler: str, argv: list[str], variables: dict[str, str]) -> Command:
        """The options for the host compiler are only collected, as their meaning depends on which one that is."""
        command = Command(argv, self)
        command.words = _expanded(machine, argv, variables)
        options = command.options = list(NVCC.scan(command.words))
        roles = {option.role for option in options}
        for option in options:
            _read(command, option, "forward-unknown" in roles)
        forced = next((option.value for option in reversed(options) if option.role == "language"), None)
        for option in command.inputs:
            if language := LANGUAGE_OF_SUFFIX.get(_suffix(option.value, forced)):
                command.add_source(option, language)
        command.only_preprocesses = not roles.isdisjoint(["preprocess-only", "user-dependencies-only"])
        stops_early = command.only_preprocesses or not roles.isdisjoint(["no-link", "relocatable-no-link"])
        command.links = "input" in roles and not stops_early
        # In a compile, -dlto chooses the images and implies -rdc. In a link it does neither.
        if command.cuda_sources and "lto" in roles:
            command.architecture_options += [option for option in options if option.role == "lto"]
            command.relocatable = True
        return command

    def probe(self, machine: Machine, compiler: str, command: Command) -> Toolchain:
        nvcc = nvcc_facts(machine, compiler, command.probe_options)
        path = nvcc.host_compiler
        host = host_driver_of(machine, path)
        for stage, words in command.forwarded.items():
            options = list(host.table.scan(host.expanded(machine, path, words)))
            command.host_probe_options += host.read_search_options(command, options, stage)
        language = "c" if command.language == "c" else "c++"
        facts = host_facts(machine, path, language, command.host_probe_options) if path else HostFacts({})
        return Toolchain(compiler, facts, nvcc)

    def host_link(self, machine: Machine, compiler: str, words: list[str]) -> list[str]:
        from cudashim.compilers.nvcc_probe import last_step

        # A device link searches for libraries as the host link after it will.
        words = [word for word in words if word not in ("-dlink", "--device-link", "-run", "--run")]
        step = last_step(machine, [compiler, *words, "input.o"])
        return [os.devnull if word.endswith(".o") else word for word in step]

    def request(self, machine: Machine, compiler: str, command: Command) -> Request:
        from cudashim.compilers.targets import NvccRequest

        return NvccRequest(machine, compiler, command)

    def executable(self, machine: Machine, path: str) -> str:
        return beside_its_profile(machine, path)

    def for_host(self, words: list[str]) -> list[str]:
        return ["-Xcompiler", nvcc_forwarded_value(words)]

    def for_linker(self, words: list[str]) -> list[str]:
        return ["-Xlinker", nvcc_forwarded_value(words)]

    def library_path(self, folder: str, first: bool) -> list[str]:
        """The device linker sees only nvcc's own -L, and the host linker gets those of -Xcompiler before them."""
        own = ["-L", f'"{folder}"' if "," in folder else folder]
        return [*own, *self.for_host([f"-L{folder}"])] if first else own

    def stages_for(self, paths: list[str]) -> list[int]:
        plain = all(_UNSAFE.isdisjoint(path) and path == path.strip() for path in paths)
        return [OWN, FORWARDED] if plain else [FORWARDED]


DRIVER = Nvcc()


def _expanded(machine: Machine, argv: list[str], variables: dict[str, str]) -> list[Word]:
    before, after = (
        [Word(text, index, f"${name}") for text in nvcc_variable_words(variables.get(name, ""))]
        for name, index in zip(FLAG_VARIABLES, (-1, len(argv)))
    )
    files = ResponseFiles(machine, nvcc_file_words)

    def expand(words: list[Word]) -> list[Word]:
        expanded = []
        for option in NVCC.scan(words):
            if option.role != "file":
                expanded += option.words
                continue
            for path in nvcc_path_list(option.value):
                if not machine.is_dir(path):  # nvcc reads a directory as an empty file.
                    expanded += files.read(path, option.anchor, expand)
        return expanded

    return expand([*before, *[Word(text, index) for index, text in enumerate(argv)][1:], *after])


def _suffix(path: str, forced_language: str | None) -> str:
    suffix = path.rpartition(".")[2]
    return suffix if forced_language is None or suffix in ("o", "a", "so") else forced_language


def _read(command: Command, option: Option, forwards_unknown: bool) -> None:
    role = option.role
    if role in ("user", "system"):
        paths = nvcc_path_list(option.value)
        rank = (USER if role == "user" else SYSTEM, FLAG, OWN, option.anchor)
        origin = option.words[0].origin or option.name
        command.mentions += [Mention(path, rank, origin, option if len(paths) == 1 else None) for path in paths]
    elif role == "forward":
        command.forwarded[FORWARDED] += option.carried(nvcc_forwarded_words(option.value))
    elif role == "unknown" and forwards_unknown:
        # nvcc's own flags, such as -c, come along; none of them means a directory to the host compiler.
        command.forwarded[PASSED_ON] += option.carried(option.texts)
    elif role in ("probe", "probe-path"):
        command.probe_options.append(option)
    elif role in ("arch", "code", "gencode"):
        command.architecture_options.append(option)
    elif role in ("relocatable", "relocatable-no-link"):
        command.relocatable = option.value != "false"
    elif role in ("user-dependencies", "user-dependencies-only"):
        command.user_dependencies = True
