"""An nvcc command respelled so that clang's driver searches as nvcc does. It remains a valid nvcc command.

clang knows neither nvcc's profile, nor its options files and variables, nor its comma lists. It does pass over
-Xcompiler, and reads the next word as an option of its own.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.diagnosis.components import clang_root
from cudashim.parse.command import PROFILE
from cudashim.parse.host_options import GCC
from cudashim.parse.nvcc import FLAG_VARIABLES, parse_nvcc
from cudashim.parse.nvcc_options import NVCC
from cudashim.parse.options import UNKNOWN
from cudashim.parse.response_files import ResponseFiles
from cudashim.parse.words import gcc_file_words, nvcc_forwarded_value, nvcc_forwarded_words, nvcc_path_list
from cudashim.search.order import all_mentions, search_order
from cudashim.toolchain.toolchain import toolchain_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.parse.command import Command
    from cudashim.parse.options import Option, Word
    from cudashim.plan.model import Plan
    from cudashim.store.machine import Machine

_SEARCH_ROLES = ("user", "system", "after", "prefixed", "prefixed-user")
# nvcc takes the next word for a drive prefix, which only Windows uses. To clang this is a flag without effect.
_FOR_CLANG_ONLY = "-ddp"
_CUDA_PATH = "--cuda-path="
_MACRO_OPTIONS = {"-D": "-D", "--define-macro": "-D", "-U": "-U", "--undefine-macro": "-U"}
# A comma after a backslash or between quotes does not end an item.
_LIST_ITEM = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^,])+', re.S)
_TAKES_JOINED_VALUE = ("-D", "-U", "-iquote", "-include", "-imacros")


def respelled(machine: Machine, plan: Plan) -> list[str]:
    variables = {name: machine.getenv(name) for name in FLAG_VARIABLES if name not in plan.unset}
    command = parse_nvcc(plan.argv, variables, machine)
    words = [plan.argv[0], *_search_flags(machine, plan, command)]
    if plan.toolkit and plan.command and plan.command.language == "cuda":
        words += [_FOR_CLANG_ONLY, _CUDA_PATH + clang_root(machine, plan.toolkit)]
    forwarded: list[Word] = []
    for option in NVCC.scan(command.words):
        if option.role == "forward":
            forwarded += option.carried(nvcc_forwarded_words(option.value))
        elif option.name in ("-include", "--pre-include"):
            words += [word for path in nvcc_path_list(option.value) for word in ("-include", path)]
        elif option.role == UNKNOWN and option.name.startswith("-Wp,"):
            forwarded += option.words
        elif not _is_replaced(option):
            words += _macros(option) or option.texts
    return words + _host_flags(ResponseFiles(machine, gcc_file_words).expand_at_signs(forwarded))


def _search_flags(machine: Machine, plan: Plan, command: Command) -> Iterator[str]:
    """`command` is the edited one. Unlike the plan, it has the places of directories that are yet to be generated."""
    assert plan.toolchain
    mentions = all_mentions(machine, command, toolchain_of(machine, plan.toolchain.compiler, command))
    searched = {directory.mention for directory in search_order(machine, mentions)}
    toolkits = {directory.identity for directory in plan.after if "toolkit" in directory.groups}
    system = past_built_in = False
    for mention in sorted(mentions, key=lambda mention: mention.rank):
        if mention not in searched and (machine.is_dir(mention.path) or mention.rank[1] == PROFILE):
            continue
        path = machine.tidy(mention.path)
        past_built_in |= mention.built_in
        # clang cancels an -I of its own toolkit, and would search it last.
        system |= mention.system or machine.identity(path) in toolkits
        if mention.built_in:
            continue
        if past_built_in:
            yield from ("-Xcompiler", nvcc_forwarded_value([f"-idirafter{path}"]))
        else:
            yield from ("-isystem", path) if system else (f"-I{path}",)


def _is_replaced(option: Option) -> bool:
    if option.role == UNKNOWN:
        return option.name.startswith(("-isystem", "-idirafter"))
    return option.role in _SEARCH_ROLES or (option.name == _FOR_CLANG_ONLY and option.value.startswith(_CUDA_PATH))


def _macros(option: Option) -> list[str]:
    """One word for each item of a -D or a -U. Empty for other options, and for a word that clang reads as it is."""
    name, value = option.name, option.value
    if option.role == UNKNOWN and name.startswith("-U"):
        name, value = "-U", name[2:]
    if name not in _MACRO_OPTIONS or (name == _MACRO_OPTIONS[name] and "," not in value):
        return []
    return [_MACRO_OPTIONS[name] + item.strip() for item in _LIST_ITEM.findall(value) if item.strip()]


def _host_flags(forwarded: list[Word]) -> list[str]:
    """All but the directories. Macros leave their -Wp list, whose escaped commas clang would not read."""
    words: list[str] = []
    listed: list[Word] = []
    for option in GCC.scan(forwarded):
        if option.role == "preprocessor-list":
            listed += option.carried(option.value.split(","))
        elif option.role not in _SEARCH_ROLES:
            words += _forwarded(option)
    rest = []
    for option in GCC.scan(listed):
        if option.name in _TAKES_JOINED_VALUE:
            words += _forwarded(option)
        elif option.role not in _SEARCH_ROLES:
            rest += option.texts
    return words + (["-Xcompiler", nvcc_forwarded_value([",".join(["-Wp", *rest])])] if rest else [])


def _forwarded(option: Option) -> list[str]:
    """One word to an -Xcompiler, with its value attached where both compilers allow it."""
    texts = option.texts
    if len(texts) == 2 and option.name in (*_TAKES_JOINED_VALUE, "-isysroot", "-B"):
        texts = ["".join(texts)]
    elif len(texts) == 2 and option.name.startswith("--"):
        texts = ["=".join(texts)]
    return ["-Xcompiler", nvcc_forwarded_value(texts)]
