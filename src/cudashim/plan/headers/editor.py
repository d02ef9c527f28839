"""Turning an arrangement into flags.

Within a tier a directory's first mention decides its place. So any order can be had by naming some
directories early enough, and no response file, variable or config file ever has to be rewritten.
"""

from __future__ import annotations

from cudashim.compilers.command import AFTER, CONFIG, FLAG, FORWARDED, OWN, SYSTEM, USER, Mention
from cudashim.compilers.words import clang_file_word
from cudashim.plan.draft import Splice
from cudashim.plan.order import search_order
from cudashim.system.views import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Rank
    from cudashim.plan.headers.arrangements import Arrangement
    from cudashim.plan.order import Directory
    from cudashim.plan.search import Search
    from cudashim.system.machine import Machine
    from cudashim.system.views import View

_FLAGS = {USER: "-I", SYSTEM: "-isystem", AFTER: "-idirafter"}


class Editor:
    """Works out the flags that make one command search in a given order."""

    def __init__(self, machine: Machine, search: Search) -> None:
        self._machine = machine
        self._command = search.command
        self._host = search.toolchain.host
        self._mentions = list(search.mentions)
        self._config_words: list[str] = []
        self.splice = Splice()
        # What has to exist for the edited command to work.
        self.views: list[View] = []

    def reach(self, old: Arrangement, new: Arrangement) -> list[Directory] | None:
        """Fill `splice` and `views`, and return the search order that they give; None if no flag gets far enough."""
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
        self._name(appended, (AFTER, FLAG, self._command.driver.host_stage, self._command.end))
        after = search_order(self._machine, self._mentions, {one.path for one in new.order if one.view})
        if [directory.identity for directory in after] != [directory.identity for directory in new.order]:
            return None
        for reached, wanted in zip(after, new.order):
            for name in ("groups", "cuda_names", "view", "shows", "entries"):
                setattr(reached, name, getattr(wanted, name))
            if wanted.view:
                self.show(wanted.view, wanted.shows)
        self._write_config()
        return after

    def show(self, view: View, source: str) -> None:
        """Have a view written, and keep its path out of __FILE__ and debug information."""
        self.views.append(view)
        if self._host.version >= self._host.driver.prefix_maps_since:
            # Maps do not chain, so ours has to do the work of the build's own too.
            shown = {kind: self._mapped(source, kind) for kind in ("debug", "macro")}
            for kind, path in shown.items() if len(set(shown.values())) > 1 else [("file", shown["debug"])]:
                mapping = f"-f{kind}-prefix-map={view['path']}={path}"
                if mapping.count("=") == 2:  # gcc and clang split it at different signs.
                    self.splice.insert(self._command.end, self._command.driver.for_host([mapping]))

    def _arrange(self, tier: int, old: list[Directory], new: list[Directory]) -> bool:
        if old == new:
            return True
        place = {directory: index for index, directory in enumerate(old)}
        # The longest tail of the new order that is already in order needs no flags.
        end, limit = len(new), len(old)
        while end and place.get(new[end - 1], limit) < limit:
            end -= 1
            limit = place[new[end]]
        displaced = next((was for was, now in zip(old, new) if was is not now), None)
        stages = self._command.driver.stages_for([directory.path for directory in new[:end]])
        gap = self._gap(tier, displaced.mention.rank if displaced else (AFTER, FLAG, OWN, 0), stages)
        if gap is None:
            return False
        self._name(new[sum(directory.mention.rank < gap for directory in old) : end], gap)
        return True

    def _gap(self, tier: int, before: Rank, stages: list[int]) -> Rank | None:
        """Return the latest place where a new flag still comes before a rank."""
        command, since = self._command, self._host.driver.config_files_since
        gaps = [(tier, FLAG, stage, place) for stage in stages for place in (command.end, before[-1]) if place >= 1]
        if since and self._host.version >= since and not command.driver.has_host_compiler:
            gaps.append((tier, FLAG, CONFIG, 0))
        return next((gap for gap in gaps if gap <= before), None)

    def _name(self, directories: list[Directory], rank: Rank) -> None:
        tier, _, stage, position = rank
        mentions, moved = [], set()
        for directory in directories:
            path = directory.path if directory.path[0] not in "-=@$" else f"./{directory.path}"
            words = [_FLAGS[tier] + path] if tier == USER else [_FLAGS[tier], path]
            option = directory.mention.option
            if option and option.positions:
                # Move the flag rather than repeat it, as it was written if that says the same.
                self.splice.remove(option.positions)
                moved.add(directory.mention)
                if directory.mention.rank[:-1] == rank[:-1]:
                    words, path = option.texts, directory.path
            if stage == CONFIG:
                self._config_words += words
            else:
                self.splice.insert(position, self._command.driver.for_host(words) if stage == FORWARDED else words)
            mentions.append(Mention(path, rank, "cudashim"))
        # Ahead of the existing mentions of equal rank.
        self._mentions = mentions + [mention for mention in self._mentions if mention not in moved]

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
            self.views.append(view := describe(self._machine, "", {}, {"first.cfg": text}))
            files = [f"{view['path']}/first.cfg", *defaults]
            self.splice.insert(1, ["--no-default-config", *(f"--config={path}" for path in files)])
