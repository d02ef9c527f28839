"""A planned compile, as the checks see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.components import holder_of
from cudashim.launch.invocation import resolve
from cudashim.launch.prepare import plan_invocation

if TYPE_CHECKING:
    from cudashim.launch.invocation import Invocation
    from cudashim.plan.model import Plan
    from cudashim.store.machine import Machine
    from cudashim.toolchain.facts import NvccFacts


class Compile(NamedTuple):
    machine: Machine
    invocation: Invocation
    plan: Plan

    @property
    def nvcc(self) -> NvccFacts | None:
        return self.plan.toolchain.nvcc if self.plan.toolchain else None

    @property
    def is_cuda(self) -> bool:
        return self.plan.command is not None and self.plan.command.language == "cuda"

    @property
    def words(self) -> list[str]:
        """With response files and nvcc's variables expanded."""
        return [word.text for word in self.plan.command.words] if self.plan.command else []

    def holder(self, header: str) -> str | None:
        """The directory in which the edited command finds <header>."""
        return holder_of(self.machine, (directory.path for directory in self.plan.after), header)

    def text(self, header: str) -> str:
        """The contents of <header>; empty if it is not found."""
        folder = self.holder(header)
        try:
            return self.machine.read(f"{folder}/{header}").decode(errors="replace") if folder else ""
        except OSError:
            return ""


def planned(machine: Machine, words: list[str]) -> Compile:
    invocation = resolve(machine, words)
    return Compile(machine, invocation, plan_invocation(machine, invocation))
