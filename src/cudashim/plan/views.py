"""The last resort, when no order of whole directories will do: show only part of one."""

from __future__ import annotations

from cudashim.parse.command import AFTER, BUILT_IN, OWN, Mention
from cudashim.plan.arrangements import Arrangement
from cudashim.plan.safety import contested_names, is_rival_copy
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
        self.cuda_names = source.cuda_names.intersection(names)

    @property
    def description(self) -> str:
        shown = ", ".join(self.names) if len(self.names) <= 8 else f"{len(self.names)} entries"
        return f"shows {shown} of {self.source.path}"


def with_demoted_last(current: Arrangement, moved: Arrangement) -> Arrangement:
    """An #include_next in a masked header must meet every other directory before it meets that header again."""
    was_user = set(current.user)
    return Arrangement(moved.user, sorted(moved.system, key=lambda directory: directory in was_user))


def with_masks(machine: Machine, current: Arrangement, moved: Arrangement, demands: list[Demand]) -> Arrangement:
    """`moved`, with a view of the uncontested entries left in the place of each -I directory that it demotes."""

    def mask(directory: Directory) -> list[Directory]:
        others = sorted(machine.names(directory.path) - contested_names(directory, demands))
        return [View(machine, directory, others)] if others else []

    demoted = set(current.user) - set(moved.user)
    user = [entry for directory in current.user for entry in (mask(directory) if directory in demoted else [directory])]
    system = [directory.named_last() if directory in demoted else directory for directory in moved.system]
    return Arrangement(user, system)


def with_views(machine: Machine, current: Arrangement, demands: list[Demand], as_user: bool) -> Arrangement:
    """Each contested name as it would resolve if the losers did not have it.

    `as_user` puts the views at the end of the -I tier, for a loser that no -isystem can precede.
    """
    order = current.order
    # No flag can name a directory later than this and still get it ahead of a loser.
    built_in = (index for index, directory in enumerate(order) if directory.mention.rank[0] >= BUILT_IN)
    latest = len(current.user) if as_user else next(built_in, len(order))

    shown: dict[tuple[int, int], list[str]] = {}  # (before which directory, from which) -> what
    for name in sorted({name for demand in demands for name in demand.names}):
        about = [demand for demand in demands if name in demand.names]
        losers = {demand.loser for demand in about}
        start = min(latest, *map(order.index, losers))
        for index in range(start, max(order.index(demand.winner) for demand in about) + 1):
            wanted = name in order[index].cuda_names and order[index] not in losers
            if wanted and is_rival_copy(machine, order[index], name, about):
                shown.setdefault((start, index), []).append(name)

    user, system = list(current.user), list(current.system)
    for start, index in sorted(shown, reverse=True):
        tier, place = (user, start) if as_user or start < len(current.user) else (system, start - len(current.user))
        tier.insert(place, View(machine, order[index], shown[start, index]))
    return Arrangement(user, system)
