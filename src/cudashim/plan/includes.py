"""Following a source's includes without running the preprocessor."""

from __future__ import annotations

import functools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.source_text import header_name, outline
from cudashim.system.cache import stamp

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from cudashim.plan.draft import Draft
    from cudashim.system.machine import Machine

MAX_FILES = 5000
_MAX_BYTES = 4 << 20
_TEST = re.compile(r"\s*(!?)\s*defined[ (]+(\w+)[ )]*")
_PROBED = re.compile(r'__has_include\w*\s*\(\s*[<"]([^>"]+)')
_NAME = re.compile(r"\w*")


class Include(NamedTuple):
    # Empty for one that macros compute.
    header: str
    includer: str
    found: bool
    # Whether every condition around it is known to hold.
    certain: bool
    # Whether its file only includes it after asking `__has_include`.
    optional: bool


class Walk:
    """The includes that a compile may read, in order. A branch is passed over only if it is certain to be off."""

    def __init__(
        self, machine: Machine, folders: Sequence[str], words: Sequence[str], closed: Sequence[str] = ()
    ) -> None:
        """`words` are the command's, for its macros. Headers in the `closed` directories are found but not read."""
        self._machine = machine
        self._folders = folders
        self._closed = set(closed)
        self._given = set(re.findall(r"(?:^|[\s,=])-D\s*(\w+)", " ".join(words)))
        self._perhaps_defined = set(self._given)
        self._holders: dict[str, str | None] = {}
        self._read: set[object] = set()
        # The headers that `__has_include` has asked about so far.
        self.probed: set[str] = set()

    @staticmethod
    def of(draft: Draft, reads_toolkit: bool = False) -> Walk:
        """The compiler's own headers are many and need no library, so they are closed, as is the toolkit."""
        order, given = draft.after, draft.given
        quoted = [mention.path for mention in given.quoted] if given else []
        closed = [one.shows for one in order if one.mention.built_in or ("toolkit" in one.groups and not reads_toolkit)]
        words = [word.text for word in given.words] if given else []
        return Walk(draft.machine, [*quoted, *(one.shows for one in order)], words, closed)

    def includes(self, sources: Sequence[str], first: Sequence[str] = ()) -> Iterator[Include]:
        """`first` are the headers that the command includes before each source."""
        reading = [(path, self._directives(path, True)) for path in reversed(sources)]
        reading.append(("the command line", iter([(f'"{name}"', True, False) for name in first])))
        while reading and len(self._read) < MAX_FILES:
            path, directives = reading[-1]
            name, certain, optional = next(directives, (None, False, False))
            if name is None:
                reading.pop()
                continue
            header = name[1:-1]
            folder = self._holder(header, os.path.dirname(path) if name[:1] == '"' else None) if name else None
            yield Include(header, path, folder is not None, certain, optional)
            if folder is not None and folder not in self._closed:
                file = os.path.join(folder, header)
                reading.append((file, self._directives(file, certain)))

    def _holder(self, header: str, beside: str | None) -> str | None:
        machine = self._machine
        if beside is not None and machine.is_file(os.path.join(beside, header)):
            return beside
        if header not in self._holders:
            holders = (folder for folder in self._folders if machine.is_file(f"{folder}/{header}"))
            self._holders[header] = next(holders, None)
        return self._holders[header]

    def _directives(self, path: str, certain: bool) -> Iterator[tuple[str, bool, bool]]:
        machine = self._machine
        if machine.identity(path) in self._read or not machine.is_file(path):
            return
        self._read.add(machine.identity(path))
        machine.watch(path)
        probed: set[str] = set()
        # For each open #if: whether this branch is on, and whether an earlier one was. None is unknown.
        branches: list[tuple[bool | None, bool | None]] = []
        for keyword, operand in _outline(machine.absolute(path), stamp(machine.absolute(path))):
            if "__has_include" in operand:
                probed.update(_PROBED.findall(operand))
                self.probed |= probed
            if keyword == "include":
                states = {state for state, _ in branches}
                if False not in states:
                    name = header_name(operand)
                    yield name, certain and None not in states, name[1:-1] in probed
            elif keyword == "define":
                self._perhaps_defined.update(_NAME.findall(operand)[:1])
            elif keyword.startswith("if"):
                prefix = {"ifdef": "defined ", "ifndef": "!defined "}.get(keyword, "")
                branches.append((self._holds(prefix + operand), False))
            elif keyword == "endif":
                del branches[-1:]
            elif keyword.startswith("el") and branches:
                taken = True if True in branches[-1] else None if None in branches[-1] else False
                holds = True if keyword == "else" else self._holds(operand) if keyword == "elif" else None
                branches[-1] = (False if taken or holds is False else holds if taken is False else None), taken

    def _holds(self, condition: str) -> bool | None:
        """Decide include guards and switches such as PyTorch's. Any other condition is unknown."""
        if "||" in condition:
            return None
        states = set(map(self._test, condition.split("&&")))
        return False if False in states else None if None in states else True

    def _test(self, term: str) -> bool | None:
        if term.strip() in ("0", "1"):
            return term.strip() == "1"
        if not (test := _TEST.fullmatch(term)):
            return None
        negated, name = test.groups()
        # A reserved name may be the compiler's, and CUDA's may be a closed header's, unless it is an include guard.
        theirs = name.startswith(("_", "CU")) and not name.rstrip("_").endswith(("_H", "_HPP", "_CUH"))
        defined = True if name in self._given else None if theirs or name in self._perhaps_defined else False
        return None if defined is None else defined != bool(negated)


@functools.lru_cache(maxsize=MAX_FILES)
def _outline(path: str, _stamp: object) -> list[tuple[str, str]]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return outline(file.read(_MAX_BYTES))
    except OSError:
        return []
