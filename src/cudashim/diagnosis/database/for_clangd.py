"""An nvcc command respelled so that clang's driver searches as nvcc does. It remains a valid nvcc command.

clang knows neither nvcc's profile, nor its options files and variables, nor its comma lists. It does pass over
-Xcompiler, and reads the next word as an option of its own.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.compilers.command import PROFILE
from cudashim.compilers.gcc import Gcc
from cudashim.compilers.response_files import ResponseFiles
from cudashim.compilers.words import gcc_file_words, nvcc_forwarded_value, nvcc_forwarded_words, nvcc_path_list
from cudashim.diagnosis.components import clang_root
from cudashim.plan.draft import Splice
from cudashim.plan.order import all_mentions, search_order

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.compilers.options import Option, Word
    from cudashim.plan.draft import Draft
    from cudashim.system.machine import Machine

_SEARCH_ROLES = ("user", "system", "after", "prefixed", "prefixed-user")
# nvcc takes the next word for a drive prefix, which only Windows uses. To clang this is a flag without effect.
_FOR_CLANG_ONLY = "-ddp"
_CUDA_PATH = "--cuda-path="
_MACRO_OPTIONS = {"-D": "-D", "--define-macro": "-D", "-U": "-U", "--undefine-macro": "-U"}
# A comma after a backslash or between quotes does not end an item.
_LIST_ITEM = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^,])+', re.S)
_TAKES_JOINED_VALUE = ("-D", "-U", "-iquote", "-include", "-imacros")


def respell(draft: Draft) -> None:
    """Edit a finished draft once more. Its views must exist."""
    machine, command = draft.machine, draft.command
    first = list(_search_flags(machine, draft))
    if draft.toolkit and command.cuda_sources:
        first += [_FOR_CLANG_ONLY, _CUDA_PATH + clang_root(machine, draft.toolkit)]
    draft.inline(variables=True)
    splice = Splice()
    splice.insert(1, first)
    forwarded: list[Word] = []
    for option in draft.command.options:
        words: list[str] = []
        if option.role == "forward":
            forwarded += option.carried(nvcc_forwarded_words(option.value))
        elif option.name in ("-include", "--pre-include"):
            words += [word for path in nvcc_path_list(option.value) for word in ("-include", path)]
        elif option.role == "unknown" and option.name.startswith("-Wp,"):
            forwarded += option.words
        elif not _is_replaced(option) and not (words := _macros(option)):
            continue
        splice.remove(option.positions)
        splice.insert(option.anchor, words)
    splice.insert(len(draft.argv), _host_flags(ResponseFiles(machine, gcc_file_words).expand_at_signs(forwarded)))
    draft.edit(splice)


def _search_flags(machine: Machine, draft: Draft) -> Iterator[str]:
    """Name each directory of the edited command in its place, also those that the build has yet to generate."""
    command = draft.driver.parse(
        machine, draft.compiler, [draft.argv[0], *(word.text for word in draft.command.words)], {}
    )
    mentions = all_mentions(machine, command, draft.driver.probe(machine, draft.compiler, command))
    searched = {directory.mention for directory in search_order(machine, mentions)}
    toolkits = {machine.identity(directory.path) for directory in draft.after if "toolkit" in directory.groups}
    system = past_built_in = False
    for mention in sorted(mentions, key=lambda mention: mention.rank):
        if mention not in searched and (machine.is_dir(mention.path) or mention.stage == PROFILE):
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
    if option.role == "unknown":
        return option.name.startswith(("-isystem", "-idirafter"))
    return option.role in _SEARCH_ROLES or (option.name == _FOR_CLANG_ONLY and option.value.startswith(_CUDA_PATH))


def _macros(option: Option) -> list[str]:
    """One word for each item of a -D or a -U. Empty for other options, and for a word that clang reads as it is."""
    name, value = option.name, option.value
    if option.role == "unknown" and name.startswith("-U"):
        name, value = "-U", name[2:]
    if name not in _MACRO_OPTIONS or (name == _MACRO_OPTIONS[name] and "," not in value):
        return []
    return [_MACRO_OPTIONS[name] + item.strip() for item in _LIST_ITEM.findall(value) if item.strip()]


def _host_flags(forwarded: list[Word]) -> list[str]:
    """All but the directories. Macros leave their -Wp list, whose escaped commas clang would not read."""
    words: list[str] = []
    listed: list[Word] = []
    for option in Gcc.table.scan(forwarded):
        if option.role == "preprocessor-list":
            listed += option.carried(option.value.split(","))
        elif option.role not in _SEARCH_ROLES:
            words += _forwarded(option)
    rest = []
    for option in Gcc.table.scan(listed):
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
