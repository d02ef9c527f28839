"""What gcc and clang have in common, also as the host compiler beneath nvcc."""

from __future__ import annotations

from cudashim.compilers.command import FLAG, OWN, USER, Command, Mention
from cudashim.compilers.driver import Driver, Toolchain
from cudashim.compilers.facts import host_facts
from cudashim.compilers.names import LANGUAGE_OF_SUFFIX, stem_of
from cudashim.compilers.options import Word
from cudashim.compilers.response_files import ResponseFiles
from cudashim.compilers.words import UnparsableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Language
    from cudashim.compilers.options import Option, Role, Table
    from cudashim.system.machine import Machine

_LANGUAGE_OF_NAME: dict[str, Language] = {
    "c": "c",
    "c-header": "c",
    "assembler-with-cpp": "c",
    "c++": "c++",
    "c++-header": "c++",
    "c++-system-header": "c++",
    "c++-user-header": "c++",
    "c++-module": "c++",
    "cuda": "cuda",
    "cu": "cuda",
}


class HostDriver(Driver):
    table: Table
    # role -> its (tier, step) when given directly, through -Wp, and through -Xclang
    slots: dict[Role, tuple[tuple[int, int], ...]]
    languages: tuple[Language, ...]
    # What -iwithprefix puts first without an -iprefix; None for a directory that only the compiler knows.
    default_prefix: str | None
    # What stands for the sysroot at the start of a directory's name.
    sysroot_marks: tuple[str, ...]
    # The first releases that have -ffile-prefix-map, and that read more than one config file.
    prefix_maps_since: tuple[int, ...]
    config_files_since: tuple[int, ...] | None = None

    def file_words(self, machine: Machine, compiler: str, data: bytes) -> list[str]:
        """Split a response file."""
        raise NotImplementedError

    def preprocessor_words(self, value: str) -> list[str]:
        """Split the value of -Wp."""
        return value.split(",")

    def as_listed(self, path: str) -> str:
        """Spell a directory as the compiler's -v does."""
        return path

    def parse(self, machine: Machine, compiler: str, argv: list[str], variables: dict[str, str]) -> Command:
        command = Command(argv, self)
        command.words = self.expanded(machine, compiler, [Word(text, index) for index, text in enumerate(argv)][1:])
        command.options = list(self.table.scan(command.words))
        self._read_inputs(command)
        command.probe_options = self.read_search_options(command, command.options, OWN)
        return command

    def probe(self, machine: Machine, compiler: str, command: Command) -> Toolchain:
        return Toolchain(compiler, host_facts(machine, compiler, command.language, command.probe_options))

    def expanded(self, machine: Machine, compiler: str, words: list[Word]) -> list[Word]:
        return ResponseFiles(machine, lambda data: self.file_words(machine, compiler, data)).expand_at_signs(words)

    def read_search_options(self, command: Command, options: list[Option], stage: int) -> list[Option]:
        """Record the directories that the options name, and return the options that the probe needs."""
        direct: list[Option] = []
        for_device: list[Option] = []
        preprocessor: list[Word] = []
        frontend: list[Word] = []
        for option in options:
            if option.role == "preprocessor-list":
                preprocessor += option.carried(self.preprocessor_words(option.value))
            elif option.role == "preprocessor":
                preprocessor += option.carried([option.value])
            elif option.role == "frontend":
                frontend += option.carried([option.value])
            elif option.role == "host-only":
                direct += self.table.scan(option.carried([option.value]))
            elif option.role == "device-only" and command.cuda_sources and not command.named("--cuda-host-only"):
                carried = list(self.table.scan(option.carried([option.value])))
                for_device += carried
                direct += carried
            else:
                direct.append(option)

        prefix = self.default_prefix
        for route, routed in enumerate([direct, self.table.scan(preprocessor), self.table.scan(frontend)]):
            for option in routed:
                role, origin = option.role, option.words[0].origin or option.name
                if role == "barrier" or (role == "user" and option.value == "-"):
                    _make_earlier_quoted(command)
                elif role in self.slots:
                    path = option.value
                    if role in ("prefixed", "prefixed-user"):
                        path = "" if prefix is None else prefix + path
                    elif role == "sysroot-system":
                        path = "=" + path
                    if path and (role != "c++-system" or command.language != "c"):
                        rank = (*self.slots[role][route], stage, option.anchor)
                        mention = Mention(path, rank, origin, option if role in ("user", "system") else None)
                        mention.device_only = option in for_device
                        command.mentions.append(mention)
                elif role == "quote":
                    command.quoted.append(Mention(option.value, (USER, FLAG, stage, option.anchor), origin))
                elif role == "prefix-map":
                    old, _, new = option.value.partition("=")
                    command.prefix_maps.append((option.name, old, new))
                elif role == "prefix":
                    prefix = option.value
                elif role in ("user-dependencies", "user-dependencies-only"):
                    command.user_dependencies = True
        return [option for option in direct if option.role in ("probe", "probe-path", "prefix", "config")]

    def _read_inputs(self, command: Command) -> None:
        name = command.argv[0].rpartition("/")[2]
        forced = "none"
        cxx_driver = "++" in name
        command.only_preprocesses = is_cpp = stem_of(name) == "cpp"
        has_inputs = stops_early = preprocessed = False
        inputs = []
        for option in command.options:
            role = option.role
            if role == "input":
                inputs.append((option, forced))
            elif role == "language":
                forced = option.value
            elif role == "driver-mode":
                cxx_driver = option.value == "g++"
            elif role == "end":
                command.end = option.anchor
            elif role == "foreign":
                raise UnparsableError(f"{option.name} is not supported")
            elif role in ("arch", "no-arch", "ptx", "no-ptx"):
                command.architecture_options.append(option)
            elif role in ("relocatable", "not-relocatable"):
                command.relocatable = role == "relocatable"
            has_inputs |= role == "library" or (role == "input" and not _is_header(option.value, forced))
            command.only_preprocesses |= role in ("preprocess-only", "user-dependencies-only")
            stops_early |= role == "no-link"
            preprocessed |= role == "preprocessed"
        command.links = has_inputs and not stops_early and not command.only_preprocesses

        for option, forced in inputs[:1] if is_cpp else inputs:  # cpp's second file is its output.
            if forced != "none":
                language = _LANGUAGE_OF_NAME.get(forced)
            else:
                suffix = "c" if option.value == "-" else option.value.rpartition(".")[2]
                as_cxx = cxx_driver and suffix in ("c", "h") and option.value != "-"
                language = "c++" if as_cxx else LANGUAGE_OF_SUFFIX.get(suffix, "c" if is_cpp else None)
            if language and language in self.languages and not preprocessed:
                command.add_source(option, language)


def _make_earlier_quoted(command: Command) -> None:
    """After gcc's `-I-`, the earlier -I directories serve only `#include "..."`."""
    command.quoted += [mention for mention in command.mentions if mention.tier == USER]
    command.mentions = [mention for mention in command.mentions if mention.tier != USER]


def _is_header(path: str, forced_language: str) -> bool:
    """Precompiling a header needs no -c, and links nothing."""
    if forced_language != "none":
        return forced_language.endswith("-header")
    suffix = path.rpartition(".")[2]
    return suffix in LANGUAGE_OF_SUFFIX and suffix[0] in "hHt"
