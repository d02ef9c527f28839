"""The tree of includes that NVRTC takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from cudashim.nvrtc.header import Header

_CHAIN_ENDS = 10


@dataclass(eq=False)
class Inclusion:
    """An inclusion is one reading of a file. Its own includes are known by the index of their directive."""

    header: Header
    parent: Inclusion | None = None
    index: int = 0
    children: dict[int, Inclusion] = field(default_factory=dict)
    computed: dict[int, str] = field(default_factory=dict)
    """These are the header names that macros gave."""
    refusals: dict[int, str] = field(default_factory=dict)
    """These say why an include that was reached is not among the children."""

    def walk(self) -> Iterator[Inclusion]:
        pending = [self]
        while pending:
            yield (inclusion := pending.pop())
            pending += reversed(inclusion.children.values())

    def merge(self, other: Inclusion) -> None:
        """Add what another compile took. Include guards keep each compile from reading a file twice."""
        self.computed = {**other.computed, **self.computed}
        self.refusals = {**other.refusals, **self.refusals}
        for index, child in other.children.items():
            if self.computed.get(index) != other.computed.get(index):
                continue  # A bundle holds one header for each include, and stops a compile that names another.
            mine = self.children.setdefault(index, Inclusion(child.header, self, index))
            if mine.header is child.header:
                mine.merge(child)

    def chain(self) -> str:
        """Return the "included from" lines that follow a message about this file."""
        lines = []
        inclusion = self
        while inclusion.parent:
            lines.append(f"\n  included from {inclusion.parent.header.place(inclusion.index)}")
            inclusion = inclusion.parent
        if len(lines) > 2 * _CHAIN_ENDS:
            lines[_CHAIN_ENDS:-_CHAIN_ENDS] = ["\n  ..."]
        return "".join(lines)
