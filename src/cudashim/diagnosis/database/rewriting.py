"""Applying the launcher's edits to each entry of a database."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from cudashim.compilers.words import UnparsableError
from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.database.for_clangd import respell
from cudashim.diagnosis.database.shared_plans import Shape, SharedPlans
from cudashim.launch.plans import apply
from cudashim.launch.prepare import ready
from cudashim.system.errors import CudashimError, UsageError
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.diagnosis.database.entries import Database, Entry
    from cudashim.plan.model import Plan


class Rewriter:
    def __init__(self, machine: Machine, database: Database) -> None:
        self._machine = machine
        self._database = database
        self._plans = SharedPlans()
        self.entries = 0
        self.edited = 0
        self.warnings: dict[str, None] = {}
        # Why some entries were copied as they were -> how many
        self.failures: dict[str, int] = {}

    def rewrite(self, advance: Callable[[int], None]) -> bytes:
        """`advance` is told of each stretch of the database's text that is done."""
        output = io.BytesIO()
        output.write(b"[")
        done = 0
        for entry in self._database:
            words = self._edited(entry)
            output.write(b",\n" if self.entries else b"\n")
            output.write(self._database.written(entry, words))
            self.entries += 1
            self.edited += words != entry.words
            advance(entry.end - done)
            done = entry.end
        output.write(b"\n]\n")
        return output.getvalue()

    def _edited(self, entry: Entry) -> list[str]:
        words = entry.words
        shape = self._plans.shape(words, entry.directory)
        try:
            return apply(self._plans.recall(shape, words, entry.directory) or self._plan(entry, shape), words, {})[1]
        except UsageError as error:
            raise self._database.error(entry.start, str(error)) from error
        except (CudashimError, UnparsableError, OSError) as error:
            self.failures[str(error)] = self.failures.get(str(error), 0) + 1
            return words

    def _plan(self, entry: Entry, shape: Shape) -> Plan:
        machine = Machine(self._machine.environ, entry.directory, self._machine)
        if not machine.is_dir(entry.directory):
            raise CudashimError(f"{entry.directory}: no such directory")
        draft = planned(machine, entry.words).draft
        if draft.aside and draft.aside[0] == "unparsable":
            raise CudashimError(draft.aside[1])
        self.warnings.update(dict.fromkeys(draft.warnings))
        plan = ready(draft)
        if draft.after and draft.driver.has_host_compiler:
            respell(draft)
            plan = draft.plan()
        self._plans.remember(shape, draft, plan)
        return plan
