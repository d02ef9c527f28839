"""The last resort: show only the contested CUDA headers ahead of a stray copy, and move nothing."""

from __future__ import annotations

from cudashim.parse.command import AFTER, BUILT_IN, OWN, Mention
from cudashim.plan.arrangements import Arrangement
from cudashim.plan.safety import is_rival_copy
from cudashim.search.order import Directory
from cudashim.store.artifacts import view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.conflicts import Demand
    from cudashim.store.machine import Machine


class View(Directory):
    """A directory of symlinks to some entries of another."""

    __slots__ = ("names", "source")

    def __init__(self, machine: Machine, source: Directory, names: list[str]) -> None:
        path = view(machine, source.path, names)
        super().__init__(Mention(path, (AFTER, OWN, 0), "cudashim"), machine.identity(path))
        self.source = source
        self.names = names
        self.groups = [group for group in source.groups if group != "libc"]
        self.cuda_names = frozenset(names)


def with_views(machine: Machine, current: Arrangement, demands: list[Demand], as_user: bool) -> Arrangement:
    """Each contested name as it would resolve if the losers did not have it.

    `as_user` puts the views at the end of the -I tier, for a loser that no -isystem can precede.
    """
    order = current.order
    shown: dict[Directory, dict[Directory, list[str]]] = {}  # before which directory -> from which -> what
    for name in sorted({name for demand in demands for name in demand.names}):
        about = [demand for demand in demands if name in demand.names]
        losers = {demand.loser for demand in about}
        start = min(map(order.index, losers))
        for directory in order[start : max(order.index(demand.winner) for demand in about) + 1]:
            wanted = name in directory.cuda_names and directory not in losers
            if wanted and is_rival_copy(machine, directory, name, about):
                shown.setdefault(order[start], {}).setdefault(directory, []).append(name)

    def views_before(losers: list[Directory]) -> list[Directory]:
        return [
            View(machine, source, shown[loser][source])
            for loser in losers
            for source in sorted(shown.get(loser, ()), key=order.index)
        ]

    def interleaved(tier: list[Directory]) -> list[Directory]:
        return [entry for directory in tier for entry in (*views_before([directory]), directory)]

    if as_user:
        return Arrangement(interleaved(current.user) + views_before(current.system), current.system)
    cut = next((i for i, entry in enumerate(current.system) if entry.mention.rank[0] >= BUILT_IN), len(current.system))
    named, fixed = current.system[:cut], current.system[cut:]
    return Arrangement(interleaved(current.user), interleaved(named) + views_before(fixed) + fixed)
