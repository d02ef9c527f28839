"""Applying the launcher's edits to each entry of a database. The sources of a target share one plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.database.for_clangd import respelled
from cudashim.errors import CudashimError, UsageError
from cudashim.launch import recipe
from cudashim.parse.words import UnparsableError
from cudashim.store.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.diagnosis.database.entries import Database, Entry
    from cudashim.launch.recipe import Template

# Entries of one target are neighbours, so old plans can go.
_MAX_PLANS = 4096


class Rewriter:
    def __init__(self, machine: Machine, database: Database) -> None:
        self._machine = machine
        self._database = database
        self._templates: dict[str, Template] = {}
        self.entries = 0
        self.edited = 0
        # What the launcher would have printed, and why entries were copied as they were: message -> entries
        self.warnings: dict[str, None] = {}
        self.failures: dict[str, int] = {}

    def rewrite(self, advance: Callable[[int], None]) -> bytes:
        """`advance` is told of each stretch of the database's text that is done."""
        output = bytearray(b"[")
        done = 0
        for entry in self._database:
            words = self._edited(entry)
            output += b",\n" if self.entries else b"\n"
            output += self._database.written(entry, words)
            self.entries += 1
            self.edited += words != entry.words
            advance(entry.end - done)
            done = entry.end
        output += b"\n]\n"
        return bytes(output)

    def _edited(self, entry: Entry) -> list[str]:
        words = entry.words
        key = recipe.key(recipe.shape(words), words, entry.directory)
        if key in self._templates:
            return recipe.fill(self._templates[key], words)
        try:
            return self._plan(entry, key)
        except UsageError as error:
            raise self._database.error(entry.start, str(error)) from error
        except (CudashimError, UnparsableError, OSError) as error:
            self.failures[str(error)] = self.failures.get(str(error), 0) + 1
            return words

    def _plan(self, entry: Entry, key: str) -> list[str]:
        machine = Machine(self._machine.environ, entry.directory, self._machine)
        if not machine.is_dir(entry.directory):
            raise CudashimError(f"{entry.directory}: no such directory")
        # Equal words must be distinct objects, by which a template tells them apart.
        words = [word[:1] + word[1:] for word in entry.words]
        _, invocation, plan = planned(machine, words)
        if plan.stood_aside.startswith("cannot parse"):
            raise CudashimError(plan.stood_aside)
        self.warnings.update(dict.fromkeys(plan.warnings))
        edited = invocation.wrappers + (
            respelled(machine, plan) if invocation.family == "nvcc" and plan.after else plan.argv
        )
        blanks = {id(words[index]): index for index, word in enumerate(recipe.shape(words)) if recipe.BLANK in word}
        offset = len(words) - len(invocation.argv)
        if plan.command and not plan.exact and all(index - offset in plan.command.unread for index in blanks.values()):
            if len(self._templates) >= _MAX_PLANS:
                self._templates.clear()
            self._templates[key] = [blanks.get(id(word), word) for word in edited]
        return edited
