"""Whether two include directories have a header of the same name, so that their order matters."""

from __future__ import annotations

from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import component_of, declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine

# NVIDIA's wheels put these in every include directory.
_NOT_HEADERS = frozenset(["__init__.py", "__pycache__"])


def shared_names(machine: Machine, steady: str, other: str) -> frozenset[str]:
    """Return the entries that both have. `other` may be a build directory: we depend only on these names in it."""
    return machine.among(other, machine.names(steady)) - _NOT_HEADERS


def common_entries(machine: Machine, steady: Directory, other: Directory) -> frozenset[str]:
    """Return `shared_names` for two directories of a search order, either of which may be a planned view."""
    names = shared_names(machine, steady.shows, other.shows)
    return names.intersection(*(one.entries for one in (steady, other) if one.view))


def collide(machine: Machine, one: str, other: str, name: str) -> bool:
    """Tell whether some header at or under the entry `name` is a different file in each."""
    if machine.identity(f"{one}/{name}") == machine.identity(f"{other}/{name}"):
        return False
    if name in CCCL and len(set(releases := _releases(machine, one, other, name))) == 2 and all(releases):
        return machine.is_dir(f"{one}/{name}") and machine.is_dir(f"{other}/{name}")
    return next(_rivals(machine, f"{one}/{name}", f"{other}/{name}"), None) is not None


def differ(machine: Machine, one: str, other: str, name: str) -> bool:
    """Tell whether two directories have different releases of the entry `name`.

    CCCL has too many files to compare at each compile, so the release that it declares speaks for it. Everything
    else goes by its contents, and a faithful copy does not differ.
    """
    if name in CCCL and all(releases := _releases(machine, one, other, name)):
        return releases[0] != releases[1] and collide(machine, one, other, name)
    try:
        return any(machine.read(a) != machine.read(b) for a, b in _rivals(machine, f"{one}/{name}", f"{other}/{name}"))
    except OSError:
        return True


def _releases(machine: Machine, one: str, other: str, name: str) -> list[tuple[int, ...]]:
    return [declared_version(machine, folder, component_of(name)) for folder in (one, other)]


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
