"""Finding the object of a record that does not name it: a copied tree's data names the original's objects."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.diagnosis.audit.records import Record
    from cudashim.diagnosis.audit.tree import Tree
    from cudashim.system.machine import Machine


def is_inside(machine: Machine, folder: str, root: str) -> bool:
    """Links are followed."""
    return os.path.join(machine.real(folder), "").startswith(os.path.join(machine.real(root), ""))


def physical(machine: Machine, path: str) -> tuple[object, str]:
    """Equal for all spellings of a path, and not for hard links."""
    folder, name = os.path.split(path)
    return machine.identity(folder), name


def placed(machine: Machine, tree: Tree, records: Iterable[Record]) -> list[Record]:
    """One record for each object. Of two, the later is the better."""
    by_output = {record.output: record for record in records}
    claimed = {physical(machine, output) for output in by_output}
    unclaimed: dict[str, list[str]] = {}
    for path in tree.objects + tree.precompiled:
        if physical(machine, path) not in claimed:
            unclaimed.setdefault(os.path.basename(path), []).append(path)
    suitors: dict[str, list[Record]] = {}
    for output, record in by_output.items():
        folder, name = os.path.split(output)
        lost = name in unclaimed and (
            not is_inside(machine, folder, tree.root) or (record.unplaced and not os.path.exists(output))
        )
        if lost and (path := _most_alike(output, unclaimed[name])):
            suitors.setdefault(path, []).append(record)
    for path, rivals in suitors.items():
        if output := _most_alike(path, [record.output for record in rivals]):
            by_output[path] = by_output.pop(output)._replace(output=path)
    return list(by_output.values())


def _most_alike(path: str, others: list[str]) -> str:
    """The one that ends in the most of the same directories; empty for a tie."""
    backwards = ["/".join(reversed(one.split("/"))) for one in (path, *others)]
    shared = [os.path.commonpath([backwards[0], other]).count("/") for other in backwards[1:]]
    return others[shared.index(max(shared))] if shared.count(max(shared)) == 1 else ""
