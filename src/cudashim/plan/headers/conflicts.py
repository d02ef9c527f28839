"""Applying order rules to a search order: which directory has to be ahead of which."""

from __future__ import annotations

from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import cccl_version
from cudashim.plan.overlap import collide, common_entries, differ
from cudashim.system.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.plan.order import Directory
    from cudashim.policy.model import Order
    from cudashim.system.machine import Machine

_MAX_PAIRS = 100_000


class Demand:
    """A rule wants `winner` to be searched before `loser`."""

    def __init__(self, rule: Order, winner: Directory, loser: Directory, names: frozenset[str] = frozenset()) -> None:
        self.rule = rule
        self.winner = winner
        self.loser = loser
        # The CUDA headers at stake. Empty when the rule is about whole directories.
        self.names = names


def unmet(demands: list[Demand], order: list[Directory]) -> list[Demand]:
    place = {directory: index for index, directory in enumerate(order)}
    return [demand for demand in demands if place[demand.winner] > place[demand.loser]]


def whole_directory_demands(machine: Machine, rules: list[Order], order: list[Directory]) -> list[Demand]:
    """Return every demand of these rules. Those already met are listed too, so that later moves keep them."""
    return [
        demand
        for demand in _pairs(rules, order)
        # Named ahead of the C++ library, the C library would break #include_next.
        if "libc" not in demand.winner.groups
        and (demand.rule.headers == "all" or _share_a_header(machine, demand.loser, demand.winner))
    ]


def cuda_demands(machine: Machine, rules: list[Order], order: list[Directory]) -> list[Demand]:
    """Return the unmet demands over CUDA headers that really differ."""
    holders = [directory for directory in order if directory.cuda_names]
    demands = []
    for demand in unmet(list(_pairs(rules, holders)), holders):
        winner, loser = demand.winner, demand.loser
        names = winner.cuda_names & loser.cuda_names
        if demand.rule.headers == "older-cuda":
            older = cccl_version(machine, loser.shows) < cccl_version(machine, winner.shows)
            names = names & CCCL if older else frozenset()
        ahead = holders[: holders.index(loser)]
        demand.names = frozenset(name for name in names if not _already_shown(machine, winner, name, ahead))
        if any(differ(machine, winner.shows, loser.shows, name) for name in sorted(demand.names, reverse=True)):
            demands.append(demand)
    return demands


def _pairs(rules: list[Order], order: list[Directory]) -> Iterator[Demand]:
    for rule in rules:
        winners = [directory for directory in order if not rule.first.isdisjoint(directory.groups)]
        losers = [one for one in order if not rule.then.isdisjoint(one.groups) and rule.exempt.isdisjoint(one.groups)]
        if len(winners) * len(losers) > _MAX_PAIRS:
            raise UsageError(f"{rule} orders more than {_MAX_PAIRS:,} pairs of directories; narrow its groups")
        for loser in losers:
            # A directory in both groups goes behind those that are only in the first.
            both = not rule.first.isdisjoint(loser.groups)
            yield from (
                Demand(rule, winner, loser) for winner in winners if not both or rule.then.isdisjoint(winner.groups)
            )


def _share_a_header(machine: Machine, one: Directory, other: Directory) -> bool:
    return any(collide(machine, one.shows, other.shows, name) for name in common_entries(machine, other, one))


def _already_shown(machine: Machine, winner: Directory, name: str, ahead: list[Directory]) -> bool:
    """Tell whether an earlier directory, such as our own view, already leads to the winner's copy."""
    wanted = machine.identity(f"{winner.shows}/{name}")
    holders = (other.source(machine) for other in ahead if name in other.cuda_names)
    return any(machine.identity(f"{folder}/{name}") == wanted for folder in holders)
