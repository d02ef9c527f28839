"""Turning an arrangement into flags.

Within a tier a directory's first mention decides its place. So any order can be had by naming some
directories early enough, and no response file, variable or config file ever has to be rewritten.
"""

from __future__ import annotations

from cudashim.parse.command import AFTER, CONFIG, FORWARDED, OWN, SYSTEM, USER, Mention
from cudashim.parse.words import clang_file_word, nvcc_forwarded_value
from cudashim.plan.views import View
from cudashim.search.order import search_order
from cudashim.store.artifacts import text_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.plan.arrangements import Arrangement
    from cudashim.search.order import Directory
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolchain import Toolchain

    Rank = tuple[int, int, int]

_FLAGS = {USER: "-I", SYSTEM: "-isystem", AFTER: "-idirafter"}
# nvcc splits its own options at commas and pastes them into a shell command between double quotes.
_UNSAFE_FOR_NVCC = frozenset("\"'\\,`\n")
_PREFIX_MAP_SINCE = {"gcc": (8,), "clang": (10,)}


class Splice:
    """Insertions into and removals from argv, by position."""

    def __init__(self, argv: list[str]) -> None:
        self._argv = argv
        self._inserted: dict[int, list[str]] = {}
        self._removed: set[int] = set()

    def insert(self, position: int, words: list[str]) -> None:
        self._inserted.setdefault(position, []).extend(words)

    def remove(self, positions: list[int]) -> None:
        self._removed.update(positions)

    def result(self) -> list[str]:
        words: list[str] = []
        for position, word in enumerate(self._argv):
            words += self._inserted.get(position, ())
            if position not in self._removed:
                words.append(word)
        return words + self._inserted.get(len(self._argv), [])


class Editor:
    """Edits one command so that it searches in a given order."""

    def __init__(self, machine: Machine, command: Command, toolchain: Toolchain, mentions: list[Mention]) -> None:
        self._machine = machine
        self._command = command
        self._host = toolchain.host
        self._mentions = list(mentions)
        self._splice = Splice(command.argv)
        self._config_words: list[str] = []

    def reach(self, old: Arrangement, new: Arrangement) -> tuple[list[str], list[Directory]] | None:
        """The edited argv and its search order; None if no flag can get far enough ahead."""
        existing = set(old.order)
        tail = list(new.system)
        appended: list[Directory] = []
        while tail and tail[-1] not in existing:
            appended.insert(0, tail.pop())
        still_user = set(new.user)
        if not (
            self._arrange(USER, [directory for directory in old.user if directory in still_user], new.user)
            and self._arrange(SYSTEM, old.system, tail)
        ):
            return None
        stage = FORWARDED if self._command.family == "nvcc" else OWN
        self._name(appended, (AFTER, stage, self._command.end))
        after = search_order(self._machine, self._mentions)
        if [directory.identity for directory in after] != [directory.identity for directory in new.order]:
            return None
        for reached, wanted in zip(after, new.order):
            reached.groups, reached.cuda_names = wanted.groups, wanted.cuda_names
        self._hide_views([directory for directory in new.order if isinstance(directory, View)])
        self._write_config()
        return self._splice.result(), after

    def _arrange(self, slot: int, old: list[Directory], new: list[Directory]) -> bool:
        if old == new:
            return True
        place = {directory: index for index, directory in enumerate(old)}
        # The longest tail of the new order that is already in order needs no flags.
        end, limit = len(new), len(old)
        while end and place.get(new[end - 1], limit) < limit:
            end -= 1
            limit = place[new[end]]
        displaced = next((was for was, now in zip(old, new) if was is not now), None)
        plain = all(_plain_for_nvcc(directory.path) for directory in new[:end])
        gap = self._gap(slot, displaced.mention.rank if displaced else (AFTER, OWN, 0), plain)
        if gap is None:
            return False
        self._name(new[sum(directory.mention.rank < gap for directory in old) : end], gap)
        return True

    def _gap(self, slot: int, before: Rank, plain: bool) -> Rank | None:
        """The latest place where a new flag still comes before a rank."""
        command = self._command
        stages = [OWN] if command.family != "nvcc" else [OWN, FORWARDED] if plain else [FORWARDED]
        gaps = [(slot, stage, place) for stage in stages for place in (command.end, before[2]) if place >= 1]
        if command.family == "clang" and self._host.version >= (16,):
            gaps.append((slot, CONFIG, 0))
        return next((gap for gap in gaps if gap <= before), None)

    def _name(self, directories: list[Directory], rank: Rank) -> None:
        slot, stage, position = rank
        mentions, moved = [], set()
        for directory in directories:
            path = directory.path if directory.path[0] not in "-=@$" else f"./{directory.path}"
            words = [_FLAGS[slot] + path] if slot == USER else [_FLAGS[slot], path]
            option = directory.mention.option
            if option and option.positions:
                # Move the flag rather than repeat it, as it was written if that says the same.
                self._splice.remove(option.positions)
                moved.add(directory.mention)
                if directory.mention.rank[:2] == (slot, stage):
                    words, path = option.texts, directory.path
            if stage == CONFIG:
                self._config_words += words
            else:
                self._splice.insert(position, self._for_host(words) if stage == FORWARDED else words)
            mentions.append(Mention(path, rank, "cudashim"))
        # Ahead of the existing mentions of equal rank.
        self._mentions = mentions + [mention for mention in self._mentions if mention not in moved]

    def _hide_views(self, views: list[View]) -> None:
        """Keep the views' paths out of __FILE__ and debug information."""
        if self._host.version >= _PREFIX_MAP_SINCE[self._host.family]:
            for view in views:
                # Maps do not chain, so ours has to do the work of the build's own too.
                shown = {kind: self._mapped(view.source.path, kind) for kind in ("debug", "macro")}
                for kind, path in shown.items() if len(set(shown.values())) > 1 else [("file", shown["debug"])]:
                    mapping = f"-f{kind}-prefix-map={view.path}={path}"
                    if mapping.count("=") == 2:  # gcc and clang split it at different signs.
                        self._splice.insert(self._command.end, self._for_host([mapping]))

    def _mapped(self, path: str, kind: str) -> str:
        for option, old, new in reversed(self._command.prefix_maps):
            if option in ("-ffile-prefix-map", f"-f{kind}-prefix-map") and path.startswith(old):
                return new + path[len(old) :]
        return path

    def _write_config(self) -> None:
        """Only an earlier config file gets ahead of one, and clang reads its default ones first."""
        if self._config_words:
            text = "".join(clang_file_word(word) + "\n" for word in self._config_words)
            explicit = sum(option.role == "config" for option in self._command.probe_options)
            defaults = self._host.config_files[: len(self._host.config_files) - explicit]
            files = [text_file(self._machine, "first.cfg", text), *defaults]
            self._splice.insert(1, ["--no-default-config", *(f"--config={path}" for path in files)])

    def _for_host(self, words: list[str]) -> list[str]:
        return ["-Xcompiler", nvcc_forwarded_value(words)] if self._command.family == "nvcc" else words


def _plain_for_nvcc(path: str) -> bool:
    return _UNSAFE_FOR_NVCC.isdisjoint(path) and path == path.strip()
