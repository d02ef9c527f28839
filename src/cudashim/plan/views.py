"""The last resort, when no order of whole directories will do: show only part of one."""

from __future__ import annotations

from cudashim.parse.command import AFTER, BUILT_IN, OWN, Mention
from cudashim.plan.arrangements import Arrangement
from cudashim.plan.safety import is_rival_copy
from cudashim.search.cuda_names import CCCL
from cudashim.search.order import Directory
from cudashim.store.views import view
from cudashim.toolchain.versions import cccl_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.plan.conflicts import Demand
    from cudashim.store.machine import Machine

# From this release on, CCCL's headers declare themselves system headers.
_QUIET_CCCL = (2, 3)


class View(Directory):
    """Some entries of another directory. `quiet` keeps them system headers, wherever the view stands."""

    __slots__ = ("names", "source")

    def __init__(self, machine: Machine, source: Directory, names: list[str], quiet: bool = False) -> None:
        already = CCCL if quiet and cccl_version(machine, source.path) >= _QUIET_CCCL else ()
        path = view(machine, source.path, names, [name for name in names if quiet and name not in already])
        super().__init__(Mention(path, (AFTER, OWN, 0), "cudashim"), machine.identity(path))
        self.source = source
        self.names = names
        self.groups = [group for group in source.groups if group != "libc"]
        self.cuda_names = source.cuda_names.intersection(names)

    @property
    def description(self) -> str:
        shown = ", ".join(self.names) if len(self.names) <= 8 else f"{len(self.names)} entries"
        return f"shows {shown} of {self.source.path}"


def with_views(
    machine: Machine, command: Command, current: Arrangement, demands: list[Demand], as_user: bool
) -> Arrangement:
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
        quiet = tier is user and order[index].mention.system and command.is_strict
        tier.insert(place, View(machine, order[index], shown[start, index], quiet))
    return Arrangement(user, system)
