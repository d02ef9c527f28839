"""Orders of whole directories that meet a set of demands."""

from __future__ import annotations

from cudashim.compilers.command import BUILT_IN
from cudashim.system.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.plan.headers.conflicts import Demand
    from cudashim.plan.order import Directory

    Links = dict[Directory, list[tuple[Directory, Demand]]]


class Arrangement:
    """A search order: the -I tier, then the system tier."""

    def __init__(self, user: list[Directory], system: list[Directory]) -> None:
        self.user = user
        self.system = system
        self.order = user + system

    @staticmethod
    def of(order: list[Directory]) -> Arrangement:
        user = [directory for directory in order if not directory.mention.system]
        return Arrangement(user, order[len(user) :])


def arrangements(current: Arrangement, demands: list[Demand]) -> Iterator[Arrangement]:
    """Yield an arrangement with the winners moved up, then one with the losers moved down.

    A system directory never moves to -I, where its warnings would fail a -Werror build. When it has to
    beat an -I directory, that one becomes a system directory instead.
    """
    place = {directory: index for index, directory in enumerate(current.order)}
    demoted = set(current.system)
    while more := {demand.loser for demand in demands if demand.winner in demoted} - demoted:
        demoted |= more
    user = [directory for directory in current.user if directory not in demoted]
    system = [directory for directory in current.order if directory in demoted]

    # No flag can put a directory between the compiler's own ones, so beating one means preceding them all.
    fixed = [directory for directory in system if directory.mention.tier >= BUILT_IN]
    ahead: Links = {}
    behind: Links = {}
    for demand in sorted(demands, key=lambda demand: place[demand.winner]):
        ahead.setdefault(demand.loser, []).append((demand.winner, demand))
        if demand.loser in fixed[1:] and place[demand.winner] > place[demand.loser]:
            ahead.setdefault(fixed[0], []).append((demand.winner, demand))
    for demand in sorted(demands, key=lambda demand: -place[demand.loser]):
        behind.setdefault(demand.winner, []).append((demand.loser, demand))

    yield Arrangement(_pulled(user, ahead), _pulled(system, ahead))
    named = _pulled([directory for directory in reversed(system) if directory not in fixed], behind)[::-1]
    yield Arrangement(_pulled(user[::-1], behind)[::-1], _pulled(named + fixed, ahead))


def reachable(start: Directory, demands: list[Demand]) -> set[Directory]:
    """Return all that the demands put behind a directory."""
    found = {start}
    while more := {demand.loser for demand in demands if demand.winner in found} - found:
        found |= more
    return found


def _pulled(tier: list[Directory], links: Links) -> list[Directory]:
    """Return the tier in its own order, except that whatever a directory links to is pulled in front of it."""
    members = set(tier)
    placed: dict[Directory, None] = {}

    def put(directory: Directory, chain: list[Demand], waiting: list[Directory]) -> None:
        if directory in waiting:
            rules = " and ".join(dict.fromkeys(str(demand.rule) for demand in chain[waiting.index(directory) :]))
            raise UsageError(f"{rules} contradict each other about {directory.path}, which is in several groups")
        if directory in members and directory not in placed:
            for linked, demand in links.get(directory, ()):
                put(linked, [*chain, demand], [*waiting, directory])
            placed[directory] = None

    for directory in tier:
        put(directory, [], [])
    return list(placed)
