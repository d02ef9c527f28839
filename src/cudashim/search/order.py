"""The one model of which directories `#include <...>` searches, in which order."""

from __future__ import annotations

from cudashim.parse.command import OWN, SYSTEM_VARIABLE, USER_VARIABLE, Mention

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolchain import Toolchain


class Directory:
    """A directory in the search order."""

    __slots__ = ("cuda_names", "groups", "identity", "mention", "path")

    def __init__(self, mention: Mention, identity: object) -> None:
        # Of all that name it, the one that decides its place.
        self.mention = mention
        self.path = mention.path
        self.identity = identity
        self.groups: list[str] = []
        # Its entries that have the name of a part of the CUDA toolkit.
        self.cuda_names: frozenset[str] = frozenset()


def all_mentions(machine: Machine, command: Command, toolchain: Toolchain) -> list[Mention]:
    """Every naming of a directory: by flags, by variables and by the compilers themselves."""
    mentions = [_under_sysroot(mention, toolchain) for mention in command.mentions]
    system_variable = "C_INCLUDE_PATH" if command.language == "c" else "CPLUS_INCLUDE_PATH"
    for name, slot in (("CPATH", USER_VARIABLE), (system_variable, SYSTEM_VARIABLE)):
        if value := machine.getenv(name):
            mentions += [Mention(path or ".", (slot, OWN, 0), f"${name}") for path in value.split(":")]
    implicit = toolchain.host.implicit + (toolchain.nvcc.implicit if toolchain.nvcc else [])
    mentions += [Mention(*directory) for directory in implicit]
    if toolchain.host.family == "clang":
        for mention in mentions:
            mention.path = mention.path.rstrip("/") or "/"
    return mentions


def search_order(machine: Machine, mentions: list[Mention]) -> list[Directory]:
    """A directory's first mention places it, except that any system mention cancels all its -I mentions."""
    directories: dict[object, Directory] = {}
    for mention in sorted(mentions, key=lambda mention: mention.rank):
        if not machine.is_dir(mention.path):
            continue
        identity = machine.identity(mention.path)
        earlier = directories.get(identity)
        if earlier is None or (mention.system and not earlier.mention.system):
            directories.pop(identity, None)
            directories[identity] = Directory(mention, identity)
    return list(directories.values())


def _under_sysroot(mention: Mention, toolchain: Toolchain) -> Mention:
    sysroot = toolchain.host.sysroots[mention.system]
    for prefix in ("=", "$SYSROOT") if toolchain.host.family == "gcc" else ("=",):
        if mention.path.startswith(prefix) and sysroot != "=":
            return Mention(sysroot + mention.path[len(prefix) :], mention.rank, mention.origin, mention.option)
    return mention
