"""A planned compile, as the checks see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cudashim.plan.call import resolve
from cudashim.plan.planner import plan_call

if TYPE_CHECKING:
    from cudashim.compilers.facts import NvccFacts
    from cudashim.plan.draft import Draft
    from cudashim.system.machine import Machine


class Compile(NamedTuple):
    machine: Machine
    draft: Draft

    @property
    def nvcc(self) -> NvccFacts | None:
        return self.draft.toolchain.nvcc if self.draft.toolchain else None

    @property
    def host_compiler(self) -> str:
        return self.nvcc.host_compiler if self.nvcc else self.draft.compiler

    @property
    def uses_toolkit(self) -> bool:
        """Tell whether the command names a toolkit or is its compiler. Any other is only given the shell's."""
        return self.draft.toolchain is not None and (self.is_cuda or self.draft.search.names_toolkit)

    @property
    def is_cuda(self) -> bool:
        return self.draft.given is not None and self.draft.given.language == "cuda"

    @property
    def words(self) -> list[str]:
        """Return the command's words, with response files and nvcc's variables expanded."""
        return [word.text for word in self.draft.given.words] if self.draft.given else []

    def holder(self, header: str) -> str | None:
        """Return the directory whose <header> the edited command finds. For a view, that is the one which it shows."""
        return next((one.source(self.machine) for one in self.draft.after if one.has(self.machine, header)), None)

    def text(self, header: str) -> str:
        """Return the contents of <header>; empty if it is not found."""
        return self.machine.text(f"{folder}/{header}") if (folder := self.holder(header)) else ""


def planned(machine: Machine, words: list[str]) -> Compile:
    return Compile(machine, plan_call(machine, resolve(machine, words)))
