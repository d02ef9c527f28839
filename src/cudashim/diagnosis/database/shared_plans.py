"""Reusing one entry's edits for the entries that differ from it only in what the planner does not read."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from cudashim.launch import plans
from cudashim.launch.prepare import serves_shape
from cudashim.policy.discovery import load_policy

if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.model import Plan

# Entries of one target are neighbours, so old plans can go.
_MAX_SHAPES = 2048
_MAX_PAIRS = 50_000
_BLANK_SOURCE = f"{plans.BLANK}."


class Shape(NamedTuple):
    """The launcher's key for a command, less the source's directory."""

    key: str
    source: str


class _Blanks(dict[tuple[str, str], str]):
    """What the launcher makes of a word after another. Most pairs recur in every entry."""

    def __missing__(self, pair: tuple[str, str]) -> str:
        if len(self) >= _MAX_PAIRS:
            self.clear()
        # A list of macros is split for clangd, so it cannot stand in for another.
        is_list = pair[1].startswith("-D") and "," in pair[1]
        blanked = self[pair] = pair[1] if is_list else plans.shape(list(pair))[1]
        return blanked


class _Family:
    """The plans of one shape. A source's directory picks a policy, and says whose the CUDA headers near it are."""

    def __init__(self, draft: Draft) -> None:
        machine = self._machine = draft.machine
        holders = [directory.path for directory in draft.before if directory.cuda_names]
        spellings = [*holders, *map(machine.real, holders)]
        self._landmarks = {folder for path in spellings for folder in machine.ancestors(path)}
        self._places: dict[str, object] = {}
        self.plans: dict[object, Plan] = {}

    def place(self, source: str) -> object:
        """Equal for sources under one policy that branch off from those headers at the same directory."""
        folder = os.path.dirname(source)
        if folder not in self._places:
            policy = load_policy(self._machine, [source])
            forks = [self._fork(path) for path in (folder, self._machine.real(folder))]
            self._places[folder] = *policy.files, *policy.untrusted, *forks
        return self._places[folder]

    def _fork(self, folder: str) -> tuple[str, bool]:
        steps = enumerate(self._machine.ancestors(folder))
        return next(((above, step == 0) for step, above in steps if above in self._landmarks), ("", False))


class SharedPlans:
    def __init__(self) -> None:
        self._families: dict[str, _Family] = {}
        self._blanks = _Blanks()
        # The headers that lead to no retired one, so that each is read once for all entries.
        self._skimmed: dict[str, set[object]] = {}

    def shape(self, words: list[str], cwd: str) -> Shape:
        blanked = list(map(self._blanks.__getitem__, zip(["", *words], words)))
        source = ""
        for index in reversed(range(len(words))):
            if _BLANK_SOURCE in blanked[index]:
                source, blanked[index] = words[index], os.path.basename(blanked[index])
                break
        return Shape(plans.key(blanked, words, cwd), source)

    def recall(self, shape: Shape, words: list[str], cwd: str) -> Plan | None:
        family = self._families.get(shape.key)
        if not (plan := family.plans.get(family.place(shape.source)) if family else None):
            return None
        seen = self._skimmed.setdefault(repr(plan["retired"]), set())
        return plan if plans.holds(plan, words, cwd, lambda: None, seen) else None

    def remember(self, shape: Shape, draft: Draft, plan: Plan) -> None:
        if serves_shape(draft, plans.shape(draft.call.words)):
            if len(self._families) >= _MAX_SHAPES:
                self._families.clear()
                self._skimmed.clear()
            if shape.key not in self._families:
                self._families[shape.key] = _Family(draft)
            family = self._families[shape.key]
            family.plans[family.place(shape.source)] = plan
