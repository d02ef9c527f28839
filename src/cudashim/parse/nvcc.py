"""Reading an nvcc command, with its variables and options files."""

from __future__ import annotations

from cudashim.parse.command import FORWARDED, OWN, PASSED_ON, SYSTEM, USER, Command, Mention
from cudashim.parse.host import LANGUAGE_OF_SUFFIX
from cudashim.parse.nvcc_options import NVCC
from cudashim.parse.options import INPUT, UNKNOWN, Word
from cudashim.parse.response_files import ResponseFiles
from cudashim.parse.words import nvcc_file_words, nvcc_forwarded_words, nvcc_path_list, nvcc_variable_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.options import Option
    from cudashim.store.machine import Machine

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def parse_nvcc(argv: list[str], variables: dict[str, str], machine: Machine) -> Command:
    """`variables` has the values of FLAG_VARIABLES. The options for the host compiler are only collected."""
    command = Command(argv, "nvcc")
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

    command.words = expand([*before, *[Word(text, index) for index, text in enumerate(argv)][1:], *after])
    options = list(NVCC.scan(command.words))
    forwards_unknown = any(option.role == "forward-unknown" for option in options)
    for option in options:
        _read(command, option, forwards_unknown)
    forced = next((option.value for option in reversed(options) if option.role == "language"), None)
    for option in options:
        if option.role == INPUT and (language := LANGUAGE_OF_SUFFIX.get(_suffix(option.value, forced))):
            command.add_source(option, language)
    command.only_preprocesses = any(option.role.endswith("-only") for option in options)
    has_inputs = any(option.role == INPUT for option in options)
    stops_early = command.only_preprocesses or any(option.role.endswith("no-link") for option in options)
    command.links = has_inputs and not stops_early
    # In a compile, -dlto chooses the images and implies -rdc. In a link it does neither.
    if "cuda" in command.languages and (lto := [option for option in options if option.role == "lto"]):
        command.architecture_options += lto
        command.relocatable = True
    return command


def is_nvcc_temporary(source: str) -> bool:
    return source.rpartition("/")[2].startswith("tmpxft")


def _suffix(path: str, forced_language: str | None) -> str:
    suffix = path.rpartition(".")[2]
    return suffix if forced_language is None or suffix in ("o", "a", "so") else forced_language


def _read(command: Command, option: Option, forwards_unknown: bool) -> None:
    role = option.role
    if role in ("user", "system"):
        paths = nvcc_path_list(option.value)
        rank = (USER if role == "user" else SYSTEM, OWN, option.anchor)
        origin = option.words[0].origin or option.name
        command.mentions += [Mention(path, rank, origin, option if len(paths) == 1 else None) for path in paths]
    elif role == "forward":
        command.forwarded[FORWARDED] += option.carried(nvcc_forwarded_words(option.value))
    elif role == UNKNOWN and forwards_unknown:
        # nvcc's own flags, such as -c, come along; none of them means a directory to the host compiler.
        command.forwarded[PASSED_ON] += option.carried(option.texts)
    elif role in ("probe", "probe-path"):
        command.probe_options.append(option)
    elif role in ("arch", "code", "gencode"):
        command.architecture_options.append(option)
    elif role.startswith("relocatable"):
        command.relocatable = option.value != "false"
    elif role.startswith("user-dependencies"):
        command.user_dependencies = True
    elif role in (INPUT, "unread"):
        command.unread.update(option.positions)
