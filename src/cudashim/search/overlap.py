"""Whether two include directories have a header of the same name, so that their order matters."""

from __future__ import annotations

from cudashim.search.cuda_names import CCCL
from cudashim.toolchain.versions import cccl_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.store.machine import Machine

# NVIDIA's wheels put these in every include directory.
_NOT_HEADERS = frozenset(["__init__.py", "__pycache__"])


def shared_names(machine: Machine, steady: str, other: str) -> frozenset[str]:
    """Entries that both have. `other` may be a build directory: we depend only on these names in it."""
    return machine.among(other, machine.names(steady)) - _NOT_HEADERS


def collide(machine: Machine, one: str, other: str, name: str) -> bool:
    """Whether some header at or under the entry `name` is a different file in each."""
    return next(_rivals(_vouched_for(machine, one, other, name), f"{one}/{name}", f"{other}/{name}"), None) is not None


def differ(machine: Machine, one: str, other: str, name: str) -> bool:
    """Like `collide`, but a faithful copy does not count."""

    def compare(inner: Machine) -> bool:
        quiet = _vouched_for(inner, one, other, name)
        try:
            return any(quiet.read(a) != quiet.read(b) for a, b in _rivals(quiet, f"{one}/{name}", f"{other}/{name}"))
        except OSError:
            return True

    # Proving two trees equal reads every file, so that answer is worth keeping.
    if machine.is_dir(f"{one}/{name}"):
        return machine.cached(("differ", machine.absolute(one), machine.absolute(other), name), compare)
    return compare(machine)


def _vouched_for(machine: Machine, one: str, other: str, name: str) -> Machine:
    """CCCL has too many files to check at each compile. Its top directories and versions stand for them."""
    if name not in CCCL:
        return machine
    for folder in (one, other):
        machine.watch(f"{folder}/{name}")
        cccl_version(machine, folder)
    return machine.unwatched()


def _rivals(machine: Machine, one: str, other: str) -> Iterator[tuple[str, str]]:
    pending = [(one, other)]
    visited = set()  # Symlinks can make a tree endless.
    while pending:
        one, other = pending.pop()
        identities = machine.identity(one), machine.identity(other)
        if identities[0] == identities[1] or identities in visited:
            continue
        visited.add(identities)
        if machine.is_dir(one) and machine.is_dir(other):
            pending += [(f"{one}/{name}", f"{other}/{name}") for name in sorted(shared_names(machine, one, other))]
        elif machine.is_file(one) and machine.is_file(other):
            yield one, other
