"""The last resort, when no order of whole directories will do: show only part of one."""

from __future__ import annotations

import os

from cudashim.compilers.command import AFTER, BUILT_IN, FLAG, OWN, Mention
from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import cccl_version
from cudashim.plan.headers.arrangements import Arrangement
from cudashim.plan.headers.safety import is_rival_copy
from cudashim.plan.order import Directory
from cudashim.system.views import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Command
    from cudashim.plan.headers.conflicts import Demand
    from cudashim.system.machine import Machine
    from cudashim.system.views import View

# From this release on, CCCL's headers declare themselves system headers.
_QUIET_CCCL = (2, 3)
# What a system header includes is a system header too.
_FORWARDER = '#pragma GCC system_header\n#include "{}"\n'


def showing(machine: Machine, source: Directory, names: list[str], quiet: bool = False) -> Directory:
    """Return a view of some entries of a directory, made of symlinks.

    With `quiet` it has forwarding headers instead, which keep them system headers wherever the view stands.
    """
    real = machine.real(source.shows)
    already = CCCL if quiet and cccl_version(machine, real) >= _QUIET_CCCL else ()
    forwarded = [name for name in names if quiet and name not in already and {'"', "\n"}.isdisjoint(real)]
    files = {file: _FORWARDER.format(f"{real}/{file}") for name in forwarded for file in _files(machine, real, name)}
    links = {name: f"{real}/{name}" for name in names if name not in forwarded}
    return as_directory(describe(machine, real, links, files), source)


def as_directory(view: View, source: Directory) -> Directory:
    directory = Directory(Mention(view["path"], (AFTER, FLAG, OWN, 0), "cudashim"), view["path"])
    directory.view, directory.shows = view, source.shows
    directory.groups = [group for group in source.groups if group != "libc"]
    directory.entries = frozenset(name.partition("/")[0] for name in (*view["links"], *view["files"]) if name[0] != ".")
    directory.cuda_names = source.cuda_names & directory.entries
    return directory


def inserted(current: Arrangement, view: Directory, before: Directory, as_user: bool) -> Arrangement:
    """Return an arrangement with a view as late as a flag can put it while it still precedes a directory."""
    place = min(current.order.index(before), _latest(current, as_user))
    user, system = list(current.user), list(current.system)
    if as_user or place < len(user):
        user.insert(place, view)
    else:
        system.insert(place - len(user), view)
    return Arrangement(user, system)


def with_views(
    machine: Machine, command: Command, current: Arrangement, demands: list[Demand], as_user: bool
) -> Arrangement:
    """Add views so that each contested name resolves as it would if the losers did not have it.

    `as_user` puts the views at the end of the -I tier, for a loser that no -isystem can precede.
    """
    order = current.order
    latest = _latest(current, as_user)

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
        tier.insert(place, showing(machine, order[index], shown[start, index], quiet))
    # A view of all of a view is that same directory, and only its first place counts.
    first = {one.identity: one for one in reversed([*user, *system])}
    return Arrangement(*([one for one in tier if first[one.identity] is one] for tier in (user, system)))


def _latest(current: Arrangement, as_user: bool) -> int:
    """Return the last place at which a flag can name a directory ahead of the compiler's own."""
    built_in = (index for index, one in enumerate(current.order) if one.mention.tier >= BUILT_IN)
    return len(current.user) if as_user else next(built_in, len(current.order))


def _files(machine: Machine, source: str, name: str) -> list[str]:
    def walk(inner: Machine) -> list[str]:
        found = []
        for folder, _, files in os.walk(f"{source}/{name}", followlinks=True):
            inner.watch(folder)
            found += [f"{folder}/{file}"[len(source) + 1 :] for file in files]
        return sorted(found)

    return machine.cached(("files", source, name), walk) if machine.is_dir(f"{source}/{name}") else [name]
