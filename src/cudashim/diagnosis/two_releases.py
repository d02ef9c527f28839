"""Links that join an object which needs a stray CCCL with one that got the toolkit's."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.archives import members
from cudashim.diagnosis.summary import meets_a_change
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.intercept.ledger import Ledger, Standing
    from cudashim.intercept.tally import Tally

# `nv` is left out, as it has only macros and the runtime's headers include it.
_LIBRARIES = frozenset(["cub", "thrust", "cuda"])


class Mixture(NamedTuple):
    product: str
    on_stray: str
    on_toolkit: str


def mixtures(
    machine: Machine, tally: Tally, ledger: Ledger, standings: Mapping[str, Standing | None]
) -> Iterator[Mixture]:
    """`standings` has the objects that the build's links may have taken, by their real paths."""
    records = {os.path.realpath(path): record for record in tally.header_fixes for path in record["outputs"]}

    @functools.cache
    def may_use_cccl(path: str) -> bool:
        if not (record := records.get(path)):
            return True
        narrowed = {**record, "changed": _LIBRARIES.intersection(record["changed"])}
        if meets_a_change(Machine(machine.environ, record["cwd"], machine), narrowed, math.inf) is not False:
            return True
        ledger.note(path, "built")  # A later build will not have its command.
        return False

    by_name: dict[str, list[str]] = {}
    for path in standings:
        by_name.setdefault(os.path.basename(path), []).append(path)
    for link in (output for output in tally.outputs() if output.inputs is not None):
        taken = [os.path.realpath(path) for path in (link.path, *(link.inputs or ()))]
        archived = [name for path in taken if path.endswith(".a") for name in members(path)]
        taken += [path for name in archived for path in by_name.get(name, ())]
        if stray := next((path for path in taken if standings.get(path) == "stray"), None):
            others = (path for path in taken if standings.get(path) == "reordered" and may_use_cccl(path))
            if other := next(others, None):
                yield Mixture(link.path, stray, other)
