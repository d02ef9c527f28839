"""Reading a gcc or clang command, or what nvcc forwards to one."""

from __future__ import annotations

from cudashim.parse.command import AFTER, BUILT_IN, OWN, SYSTEM, USER, USER_VARIABLE, Command, Mention
from cudashim.parse.host_options import CLANG, GCC, GCC_BACKEND
from cudashim.parse.options import INPUT, Word
from cudashim.parse.response_files import ResponseFiles
from cudashim.parse.words import UnparsableError, clang_file_words, gcc_file_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.options import Option
    from cudashim.store.machine import Machine

# The programs that the gcc driver runs, and their languages.
BACKENDS = {"cc1": "c", "cc1plus": "c++"}
LANGUAGE_OF_SUFFIX = {
    **dict.fromkeys(["c", "h", "S", "sx"], "c"),
    **dict.fromkeys(["cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "cppm", "hh", "hpp", "hxx", "h++", "H"], "c++"),
    **dict.fromkeys(["hp", "HPP", "tcc", "ccm", "cxxm", "c++m"], "c++"),
    "cu": "cuda",
}
_LANGUAGE_OF_NAME = {
    **dict.fromkeys(["c", "c-header", "assembler-with-cpp"], "c"),
    **dict.fromkeys(["c++", "c++-header", "c++-system-header", "c++-user-header", "c++-module"], "c++"),
    **dict.fromkeys(["cuda", "cu"], "cuda"),
}

# role -> its slot when given directly, through -Wp, and through -Xclang
_SLOTS: dict[str, dict[str, tuple[int, ...]]] = {
    "gcc": {
        "user": (USER, USER + 2),
        "prefixed-user": (USER + 1, USER + 2),
        "system": (SYSTEM, SYSTEM + 2),
        "prefixed": (SYSTEM, SYSTEM + 2),
        "after": (AFTER, AFTER + 2),
    },
    "clang": {
        "user": (USER, USER + 2, USER_VARIABLE + 1),
        "prefixed-user": (USER_VARIABLE + 2, USER_VARIABLE + 3, USER_VARIABLE + 4),
        "system": (SYSTEM, SYSTEM + 1, SYSTEM + 2),
        "sysroot-system": (SYSTEM, SYSTEM + 1, SYSTEM + 2),
        "c++-system": (SYSTEM + 3, SYSTEM + 4, SYSTEM + 5),
        "internal-system": (BUILT_IN + 1, BUILT_IN + 1, BUILT_IN + 1),
        "prefixed": (AFTER - 3, AFTER - 2, AFTER - 1),
        "after": (AFTER, AFTER + 1, AFTER + 2),
    },
}


def parse_host(argv: list[str], family: str, machine: Machine) -> Command:
    command = Command(argv, family)
    name = argv[0].rpartition("/")[2]
    command.words = _expanded([Word(text, index) for index, text in enumerate(argv)][1:], family, machine)
    options = list((GCC_BACKEND if name in BACKENDS else CLANG if family == "clang" else GCC).scan(command.words))
    _read_inputs(command, options, name)
    command.probe_options = read_search_options(command, options, family, OWN)
    return command


def parse_forwarded(command: Command, family: str, machine: Machine) -> None:
    """Add to an nvcc command what its host compiler makes of the forwarded options."""
    for stage, words in command.forwarded.items():
        options = list((CLANG if family == "clang" else GCC).scan(_expanded(words, family, machine)))
        command.host_probe_options += read_search_options(command, options, family, stage)


def read_search_options(command: Command, options: list[Option], family: str, stage: int) -> list[Option]:
    """Record the directories that the options name. Returns the options that the probe needs."""
    table = CLANG if family == "clang" else GCC
    direct: list[Option] = []
    preprocessor: list[Word] = []
    frontend: list[Word] = []
    for option in options:
        if option.role == "preprocessor-list":
            preprocessor += _preprocessor_words(command, option)
        elif option.role == "preprocessor":
            preprocessor += option.carried([option.value])
        elif option.role == "frontend":
            frontend += option.carried([option.value])
        elif option.role == "host-only":
            direct += table.scan(option.carried([option.value]))
        else:
            direct.append(option)

    prefix = "" if family == "clang" else None
    for route, routed in enumerate([direct, table.scan(preprocessor), table.scan(frontend)]):
        for option in routed:
            role = option.role
            if role == "barrier" or (role == "user" and option.value == "-"):
                _make_earlier_quoted(command)
            elif role in _SLOTS[family]:
                path = option.value
                if role.startswith("prefixed"):
                    path = "" if prefix is None else prefix + path
                elif role == "sysroot-system":
                    path = "=" + path
                if path and (role != "c++-system" or command.language != "c"):
                    rank = (_SLOTS[family][role][route], stage, option.anchor)
                    movable = option if role in ("user", "system") else None
                    command.mentions.append(Mention(path, rank, option.words[0].origin or option.name, movable))
            elif role == "quote":
                command.quoted.append(option.value)
            elif role == "prefix-map":
                old, _, new = option.value.partition("=")
                command.prefix_maps.append((option.name, old, new))
            elif role == "prefix":
                prefix = option.value
            elif role.startswith("user-dependencies"):
                command.user_dependencies = True
    return [option for option in direct if option.role in ("probe", "probe-path", "prefix", "config")]


def _expanded(words: list[Word], family: str, machine: Machine) -> list[Word]:
    return ResponseFiles(machine, clang_file_words if family == "clang" else gcc_file_words).expand_at_signs(words)


def _preprocessor_words(command: Command, option: Option) -> list[Word]:
    return option.carried([text for text in option.value.split(",") if text or command.family == "gcc"])


def _make_earlier_quoted(command: Command) -> None:
    """gcc's `-I-`."""
    command.quoted += [mention.path for mention in command.mentions if mention.rank[0] == USER]
    command.mentions = [mention for mention in command.mentions if mention.rank[0] != USER]


def _read_inputs(command: Command, options: list[Option], name: str) -> None:
    forced = "none"
    cxx_driver = "++" in name
    has_inputs = stops_early = preprocessed = False
    inputs = []
    for option in options:
        role = option.role
        if role == INPUT:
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
        has_inputs |= role == "library" or (role == INPUT and not _is_header(option.value, forced))
        command.only_preprocesses |= role in ("preprocess-only", "user-dependencies-only")
        stops_early |= role == "no-link" or command.only_preprocesses
        preprocessed |= role == "preprocessed"
        if role in (INPUT, "unread", "user-dependencies"):
            command.unread.update(option.positions)
    command.links = has_inputs and not stops_early and name not in BACKENDS

    for option, forced in inputs:
        if name in BACKENDS:
            language = BACKENDS[name]
        elif forced != "none":
            language = _LANGUAGE_OF_NAME.get(forced, "")
        else:
            suffix = "c" if option.value == "-" else option.value.rpartition(".")[2]
            as_cxx = cxx_driver and suffix in ("c", "h") and option.value != "-"
            language = "c++" if as_cxx else LANGUAGE_OF_SUFFIX.get(suffix, "")
        if language and not preprocessed and (language != "cuda" or command.family == "clang"):
            command.add_source(option, language)


def _is_header(path: str, forced_language: str) -> bool:
    """Precompiling a header needs no -c, and links nothing."""
    if forced_language != "none":
        return forced_language.endswith("-header")
    suffix = path.rpartition(".")[2]
    return suffix in LANGUAGE_OF_SUFFIX and suffix[0] in "hHt"
