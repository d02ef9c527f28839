"""Which toolkit an object belongs to, from the evidence that its build left."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cudashim.cuda.toolkit import RUNTIME_HEADER, toolkit_owning

if TYPE_CHECKING:
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.diagnosis.audit.build_files import Build
    from cudashim.diagnosis.audit.records import Catalogue, Record
    from cudashim.system.machine import Machine

# What a header says about the compiler, the most telling first.
_NVCC_ADDED_IT, _RUNTIME, _OTHER_PART, _NO_COMPILER = range(4)
_CORE = (RUNTIME_HEADER, "cuda_runtime_api.h", "cuda.h", "crt")


class Evidence(NamedTuple):
    toolkit: Toolkit
    how: str


class _Clue(NamedTuple):
    strength: int
    include: str


class Witness(dict[int, "_Clue | None"]):
    """What each header of the catalogue says about the toolkit."""

    def __init__(self, machine: Machine, catalogue: Catalogue) -> None:
        self._machine = machine
        self._catalogue = catalogue
        self._by_tree: dict[tuple[str, str], _Clue | None] = {}
        self._toolkits: dict[str, Toolkit] = {}

    def __missing__(self, number: int) -> _Clue | None:
        folder, name = self._catalogue.headers[number]
        tree = folder, name.partition("/")[0]
        if tree not in self._by_tree:
            self._by_tree[tree] = self._clue(*tree) if name else None
        clue = self[number] = self._by_tree[tree]
        return clue

    def testify(self, record: Record, build: Build | None) -> tuple[Evidence | None, Evidence | None]:
        """The toolkit if the object or its build system proves one, and otherwise a guess from its headers."""
        clues = filter(None, dict.fromkeys(map(self.__getitem__, record.headers)))
        best = min(clues, key=lambda clue: clue.strength, default=None)
        guess = Evidence(self._toolkits[best.include], "the objects' own headers") if best else None
        if best and best.strength == _NVCC_ADDED_IT:
            return guess, None
        if build and build.toolkit:
            return Evidence(build.toolkit, build.file), None
        return (guess, None) if best and best.strength == _RUNTIME else (None, guess)

    def _clue(self, folder: str, name: str) -> _Clue | None:
        machine = self._machine
        real = machine.real(f"{folder}/{name}").rpartition("/")[0]
        owners = [toolkit for path in (folder, real) if (toolkit := toolkit_owning(machine, path))]
        complete = [toolkit for toolkit in owners if machine.is_file(toolkit.nvcc)]
        if not owners or not machine.is_file(f"{owners[0].include}/{RUNTIME_HEADER}"):
            return None
        toolkit = (complete or owners)[0]
        self._toolkits.setdefault(machine.real(toolkit.include), toolkit)
        # Only nvcc's profile spells a directory by way of its own `bin`.
        spelled_by_nvcc = "/bin/../" in folder and machine.identity(folder) in map(machine.identity, toolkit.includes)
        strength = _NVCC_ADDED_IT if spelled_by_nvcc else _RUNTIME if name in _CORE else _OTHER_PART
        return _Clue(strength if complete else _NO_COMPILER, machine.real(toolkit.include))
