"""The directories that a bundle's includes are looked up in, in the order that the policy gives them."""

from __future__ import annotations

import os
from typing import NamedTuple

from cudashim.compilers import gcc
from cudashim.compilers.command import FLAG, OWN, USER, Command, Mention
from cudashim.cuda.names import CCCL
from cudashim.cuda.toolkit import Toolkit
from cudashim.cuda.versions import cccl_version
from cudashim.plan.groups import Classifier
from cudashim.plan.headers.arrangements import Arrangement, arrangements, reachable
from cudashim.plan.headers.conflicts import cuda_demands, whole_directory_demands
from cudashim.plan.headers.views import with_views
from cudashim.plan.order import Directory, search_order
from cudashim.policy.model import CUDA_SCOPES, Policy
from cudashim.system.machine import Machine

_SHIPPED_HEADERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")


class Folder(NamedTuple):
    path: str
    is_own: bool = False
    """It is the user's own if -I named it."""
    only: frozenset[str] | None = None
    """For a view, these are the entries that it shows."""
    cccl: tuple[int, ...] = ()
    """This is the release of whichever part of CCCL it shows."""

    def shows(self, header: str) -> bool:
        return self.only is None or header.partition("/")[0] in self.only


def search_folders(
    machine: Machine, named: list[str], toolkit: Toolkit, policy: Policy, sources: list[str]
) -> list[Folder]:
    """Return the user's directories, the toolkit's, and those of the headers that cudashim ships."""
    toolkits = set(map(machine.identity, toolkit.includes))
    paths = [machine.absolute(path) for path in named if machine.identity(path) not in toolkits] + toolkit.includes
    order = search_order(machine, [Mention(path, (USER, FLAG, OWN, place), "") for place, path in enumerate(paths)])
    classifier = Classifier(machine, sources, toolkit, policy)
    for directory in order:
        classifier.classify(directory)
    folders = [_as_folder(machine, directory) for directory in _by_policy(machine, policy, order)]
    # Debian keeps the toolkit in /usr/include with the host's C library, which must lose to our standard headers.
    with_libc = (place for place, one in enumerate(folders) if not one.is_own and _has_libc(machine, one))
    folders.insert(next(with_libc, len(folders)), Folder(f"{_SHIPPED_HEADERS}/standard"))
    return [Folder(f"{_SHIPPED_HEADERS}/overrides"), *folders]


def cccl_release(folders: list[Folder]) -> tuple[int, ...]:
    return next((folder.cccl for folder in folders if folder.cccl), ())


def _by_policy(machine: Machine, policy: Policy, order: list[Directory]) -> list[Directory]:
    """Apply the planner's rules. A view costs a bundle nothing, so one settles each contest over CUDA headers."""
    standing = whole_directory_demands(machine, [one for one in policy.orders if one.headers not in CUDA_SCOPES], order)
    current = next(arrangements(Arrangement.of(order), standing))
    demands = cuda_demands(machine, [one for one in policy.orders if one.headers in CUDA_SCOPES], current.order)
    demands = [demand for demand in demands if demand.winner not in reachable(demand.loser, standing)]
    return with_views(machine, Command([], gcc.DRIVER), current, demands, as_user=True).order


def _as_folder(machine: Machine, directory: Directory) -> Folder:
    release = cccl_version(machine, directory.shows) if directory.cuda_names & CCCL else ()
    return Folder(directory.shows, "toolkit" not in directory.groups, directory.entries or None, release)


def _has_libc(machine: Machine, folder: Folder) -> bool:
    return folder.shows("stdlib.h") and machine.is_file(f"{folder.path}/stdlib.h")
