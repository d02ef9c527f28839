"""Whether an arrangement changes anything beyond what the demands are about."""

from __future__ import annotations

import os

from cudashim.plan.overlap import collide, common_entries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.compilers.command import Command
    from cudashim.plan.headers.arrangements import Arrangement
    from cudashim.plan.headers.conflicts import Demand
    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine


def is_harmless(machine: Machine, command: Command, old: Arrangement, new: Arrangement, demands: list[Demand]) -> bool:
    if any(demand.loser.mention.device_only for demand in demands):  # Naming it again would show it to the host.
        return False
    demoted = set(old.user) - set(new.user)
    if any(_demotion_shows(machine, command, directory) for directory in demoted):
        return False
    for overtaken, overtaker in _swapped_pairs(old, new):
        # A toolkit or an environment changes less often than what it is compared with.
        steady, other = (overtaker, overtaken) if overtaker.cuda_names else (overtaken, overtaker)
        names = common_entries(machine, steady, other)
        if not all(_may_change(machine, overtaken, overtaker, name, demands) for name in names):
            return False
    return True


def _swapped_pairs(old: Arrangement, new: Arrangement) -> Iterator[tuple[Directory, Directory]]:
    """Yield the pairs that change places, by an insertion sort, which takes time only for the pairs that it finds."""
    place = {directory: index for index, directory in enumerate(new.order)}
    passed: list[Directory] = []
    for directory in old.order:
        index = len(passed)
        while index and place[passed[index - 1]] > place[directory]:
            index -= 1
            yield passed[index], directory
        passed.insert(index, directory)


def is_rival_copy(machine: Machine, directory: Directory, name: str, demands: list[Demand]) -> bool:
    """Tell whether a directory's `name` is one of the demands' winners, or another copy of what they hold."""
    winners = [demand.winner for demand in demands if name in demand.names]
    return any(directory is winner or collide(machine, directory.shows, winner.shows, name) for winner in winners)


def _may_change(machine: Machine, overtaken: Directory, overtaker: Directory, name: str, demands: list[Demand]) -> bool:
    lost = [demand for demand in demands if demand.loser is overtaken]
    return (
        any(demand.winner is overtaker and not demand.names for demand in lost)
        or is_rival_copy(machine, overtaker, name, lost)
        or not collide(machine, overtaken.shows, overtaker.shows, name)
    )


def _demotion_shows(machine: Machine, command: Command, directory: Directory) -> bool:
    """Making a directory a system one hides it from -MMD, and lets gcc respell it and drop its -iquote."""
    if any(machine.identity(mention.path) == directory.identity for mention in command.quoted):
        return True
    respelled = machine.real(directory.path) != machine.absolute(directory.path).rstrip("/")
    if not (command.user_dependencies or (respelled and os.path.isabs(directory.path))):
        return False
    others = (name for name in machine.names(directory.path) - directory.cuda_names if not name.startswith("__"))
    return any(others) or _guests_in_cuda(machine, directory)


def _guests_in_cuda(machine: Machine, directory: Directory) -> bool:
    """Other libraries put headers in `cuda` too. libcu++'s there have no suffix."""
    return any("." in name and not name.startswith("__") for name in machine.names(f"{directory.path}/cuda"))
