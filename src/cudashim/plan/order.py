"""The one model of which directories `#include <...>` searches, in which order."""

from __future__ import annotations

from cudashim.compilers.command import OWN, SYSTEM, USER, VARIABLE, Mention
from cudashim.system.views import behind_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from cudashim.compilers.command import Command
    from cudashim.compilers.driver import Toolchain
    from cudashim.system.machine import Machine
    from cudashim.system.views import View


class Directory:
    """A directory in the search order."""

    __slots__ = ("cuda_names", "entries", "groups", "identity", "mention", "path", "shows", "view")

    def __init__(self, mention: Mention, identity: object) -> None:
        # Of all that name it, the one that decides its place.
        self.mention = mention
        self.path = mention.path
        self.identity = identity
        self.groups: list[str] = []
        # Its entries that have the name of a part of the CUDA toolkit.
        self.cuda_names: frozenset[str] = frozenset()
        # For a view that this plan adds, and so may not exist yet: what it is, whose entries it has, and which.
        self.view: View | None = None
        self.shows = self.path
        self.entries: frozenset[str] = frozenset()

    def names(self, machine: Machine) -> frozenset[str]:
        return self.entries if self.view else machine.names(self.path)

    def source(self, machine: Machine) -> str:
        """Return the directory in which its headers really are."""
        return self.shows if self.view else behind_view(machine, self.path)

    def has(self, machine: Machine, header: str) -> bool:
        if self.view and header not in self.view["files"] and header.partition("/")[0] not in self.view["links"]:
            return False
        return machine.is_file(f"{self.shows}/{header}")


def all_mentions(machine: Machine, command: Command, toolchain: Toolchain) -> list[Mention]:
    """Return every naming of a directory: by flags, by variables and by the compilers themselves."""
    mentions = [_under_sysroot(mention, toolchain) for mention in command.mentions]
    system_variable = "C_INCLUDE_PATH" if command.language == "c" else "CPLUS_INCLUDE_PATH"
    for name, tier in (("CPATH", USER), (system_variable, SYSTEM)):
        if value := machine.getenv(name):
            mentions += [Mention(path or ".", (tier, VARIABLE, OWN, 0), f"${name}") for path in value.split(":")]
    implicit = toolchain.host.implicit + (toolchain.nvcc.implicit if toolchain.nvcc else [])
    mentions += [Mention(*directory) for directory in implicit]
    for mention in mentions:
        mention.path = toolchain.host.driver.as_listed(mention.path)
    return mentions


def search_order(machine: Machine, mentions: list[Mention], planned: Container[str] = ()) -> list[Directory]:
    """Place each directory by its first mention, except that any system mention cancels all its -I mentions.

    The paths in `planned` are views that will exist by the time of the compile.
    """
    directories: dict[object, Directory] = {}
    for mention in sorted(mentions, key=lambda mention: mention.rank):
        if mention.path not in planned and not machine.is_dir(mention.path):
            continue
        identity = mention.path if mention.path in planned else machine.identity(mention.path)
        earlier = directories.get(identity)
        if earlier is None or (mention.system and not earlier.mention.system):
            directories.pop(identity, None)
            directories[identity] = Directory(mention, identity)
    return list(directories.values())


def _under_sysroot(mention: Mention, toolchain: Toolchain) -> Mention:
    sysroot = toolchain.host.sysroots[mention.system]
    for prefix in toolchain.host.driver.sysroot_marks:
        if mention.path.startswith(prefix) and sysroot != "=":
            return Mention(sysroot + mention.path[len(prefix) :], mention.rank, mention.origin, mention.option)
    return mention
