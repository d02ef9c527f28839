"""The headers that more than one directory of a search order has, and who wins them."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.components import release_of
from cudashim.plan.overlap import collide, differ

if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine


class Copy(NamedTuple):
    directory: Directory
    # Such as "CUB 2.0.1", or empty.
    release: str


class Contest(NamedTuple):
    # An entry of the include directories: a header, or a tree such as `cub`.
    name: str
    is_cuda: bool
    # The winner without cudashim; None if the header was not found at all.
    before: Copy | None
    winner: Copy
    losers: list[Copy]

    @property
    def changed(self) -> bool:
        return self.before is None or self.before.directory is not self.winner.directory


def contests(machine: Machine, draft: Draft) -> list[Contest]:
    """Faithful copies are no contest. Nor is the way in which a compiler's own directories wrap each other."""
    holders: dict[str, list[Directory]] = {}
    for directory in draft.after:
        for name in directory.names(machine):
            holders.setdefault(name, []).append(directory)
    place = {directory.identity: index for index, directory in enumerate(draft.before)}
    # CUDA 13's `cccl` is an include directory of its own: nothing includes <cccl/...>.
    holders.pop("cccl", None)
    found = []
    for name in sorted(name for name, directories in holders.items() if len(directories) > 1):
        directories = holders[name]
        is_cuda = any(name in directory.cuda_names for directory in directories)
        places = [place.get(directory.identity, len(place)) for directory in directories]
        named = sum(not directory.mention.built_in for directory in directories)
        if not name.startswith((".", "__")) and (is_cuda or named > 1 or places != sorted(places)):
            found.append(_contest(machine, name, is_cuda, directories, place))
    return sorted(filter(None, found), key=lambda contest: (not contest.changed, not contest.is_cuda))


def _contest(
    machine: Machine, name: str, is_cuda: bool, directories: list[Directory], place: dict[object, int]
) -> Contest | None:
    paths = {one: one.source(machine) for one in directories}
    # A project's own `cuda` directory may share its name with libcu++ and no header.
    pairs = itertools.combinations(directories, 2)
    winner = next((one for one, other in pairs if collide(machine, paths[one], paths[other], name)), None)
    if winner is None:
        return None
    later = directories[directories.index(winner) + 1 :]
    losers = [other for other in later if differ(machine, paths[winner], paths[other], name)]
    if not losers:
        return None
    copies = [Copy(one, release_of(machine, one.shows, name) if is_cuda else "") for one in (winner, *losers)]
    # A view and the directory that it shows are the same copy.
    shown = machine.identity(f"{paths[winner]}/{name}")
    twins = [one for one in later if machine.identity(f"{paths[one]}/{name}") == shown]
    searched = (one for one in (winner, *twins, *losers) if one.identity in place)
    earliest = min(searched, key=lambda one: place[one.identity], default=None)
    before = next((copy for copy in copies if copy.directory is earliest), copies[0]) if earliest else None
    return Contest(name, is_cuda, before, copies[0], copies[1:])
