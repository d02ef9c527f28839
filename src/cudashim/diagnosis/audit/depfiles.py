"""Reading the Make rules that compilers write, and the lists that CMake's FindCUDA makes of them."""

from __future__ import annotations

import codecs
import os
import re
from typing import TYPE_CHECKING

from cudashim.diagnosis.audit.records import make_record
from cudashim.system.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.audit.records import Catalogue, Record
    from cudashim.system.machine import Machine

SUFFIXES = (".d", ".dep", ".Po", ".Plo", ".o.depend")
MAX_BYTES = 64 << 20
# Stands for an escaped space while a rule is split. No path has it.
_SPACE = b"\0"
_COLON = re.compile(rb":(?=\s|$)|(?<=\.o):")
_RULE_END = re.compile(rb"\n(?<!\\\n)")
_D_PROGRAM = re.compile(rb"[;{}]\s*$", re.M)


class _Numbers(dict[bytes, int]):
    """The catalogue's number for each word of the rules written in one directory."""

    def __init__(self, base: str, catalogue: Catalogue, absolute: _Numbers | None) -> None:
        self._base = base
        self._catalogue = catalogue
        self._absolute = absolute

    def __missing__(self, word: bytes) -> int:
        if self._absolute is not None and word.startswith(b"/"):
            number = self._absolute[word]
        else:
            number = self._catalogue.number(os.path.join(self._base, _path(word)))
        self[word] = number
        return number


class DepfileReader:
    def __init__(self, machine: Machine, catalogue: Catalogue) -> None:
        self._machine = machine
        self._catalogue = catalogue
        self._absolute = _Numbers("/", catalogue, None)
        self._base = ""
        self._numbers = self._absolute

    def read(self, path: str) -> Iterator[Record]:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise UsageError(f"{path}: a depfile cannot be larger than {MAX_BYTES >> 20} MiB")
            data = file.read().removeprefix(codecs.BOM_UTF8)
        rules = _find_cuda_rule(path, data) if path.endswith(".depend") else _make_rules(path, data)
        for targets, words in rules.items():
            source = _path(words[0])
            names = list(map(_path, targets))
            target = next((name for name in names if not name.endswith(SUFFIXES)), names[0])
            base, output = self._locate(path, target, source)
            if base != self._base:
                self._base, self._numbers = base, _Numbers(base, self._catalogue, self._absolute)
            if record := make_record(output, os.path.join(base, source), base, map(self._numbers.__getitem__, words)):
                # `nvcc -M a.cu > deps/a.d` calls its target a.o, wherever the object goes.
                yield record._replace(unplaced="/" not in target and base != os.path.dirname(path))

    def _locate(self, path: str, target: str, source: str) -> tuple[str, str]:
        """Where the compiler ran, which a depfile does not say, and the file that it wrote."""
        folder, name = os.path.split(path)
        bases = list(self._machine.ancestors(folder))
        with_target = [base for base in bases if os.path.isfile(os.path.join(base, target))]
        candidates = with_target + bases
        # With no relative path to go by, guess at the top of the project.
        if os.path.isabs(source) and (os.path.isabs(target) or not with_target):
            makefiles = [base for base in bases if self._machine.is_file(f"{base}/Makefile")]
            candidates = [*makefiles, os.path.commonpath([folder, source])]
        base = next((base for base in candidates if os.path.isfile(os.path.join(base, source))), candidates[0])
        # In a copied tree, the target still names the original.
        beside = os.path.join(folder, os.path.basename(target))
        namesake = name.startswith(os.path.splitext(os.path.basename(target))[0] + ".")
        if (namesake or not with_target) and os.path.isfile(beside):
            return base, beside
        return base, os.path.join(with_target[0] if with_target and base not in with_target else base, target)


def _make_rules(path: str, data: bytes) -> dict[tuple[bytes, ...], list[bytes]]:
    """Targets and their prerequisites. The empty rules of -MP are left out."""
    if (nul := data.find(b"\0")) >= 0:
        raise _malformed(path, data, nul, "a depfile cannot hold a NUL byte; is it binary, or UTF-16?")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    rules: dict[tuple[bytes, ...], list[bytes]] = {}
    offset = 0
    for line in _RULE_END.split(data):
        if line.strip() and not line.lstrip().startswith(b"#"):
            colon = _COLON.search(line)
            targets = tuple(_words(line[: colon.start()])) if colon else ()
            if not colon or not targets:
                if _D_PROGRAM.search(data):  # D and DTrace use the same suffix.
                    return {}
                raise _malformed(path, data, offset, "expected a rule, as in `a.o: a.cu a.h`")
            if line.rstrip().endswith(b"\\") and offset + len(line) >= len(data):
                raise _malformed(path, data, len(data.rstrip()), "the file ends in the middle of a rule")
            if words := _words(line[colon.end() :]):
                rules.setdefault(targets, []).extend(words)
        offset += len(line) + 1
    return rules


def _find_cuda_rule(path: str, data: bytes) -> dict[tuple[bytes, ...], list[bytes]]:
    """FindCUDA keeps the files of `T_generated_a.cu.o` sorted, in a CMake list."""
    output = os.fsencode(path.removesuffix(".depend"))
    words = re.findall(rb'^ *"(.*)"', data, re.M)
    name = b"/" + os.path.basename(output).partition(b"_generated_")[2].removesuffix(b".o")
    return {(output,): sorted(words, key=lambda word: not word.endswith(name))} if words else {}


def _words(text: bytes) -> list[bytes]:
    return text.replace(b"\\ ", _SPACE).replace(b"\\\n", b" ").split()


def _path(word: bytes) -> str:
    for escaped, plain in ((_SPACE, b" "), (b"\\#", b"#"), (b"\\:", b":"), (b"$$", b"$")):
        word = word.replace(escaped, plain)
    return os.fsdecode(word)


def _malformed(path: str, data: bytes, offset: int, problem: str) -> UsageError:
    line = data.count(b"\n", 0, offset) + 1
    return UsageError(f"{path}: line {line}: {problem}")
