"""A plan in the making: the call as the passes so far have left it, and what they have learnt about it."""

from __future__ import annotations

from cudashim.plan.model import compacted
from cudashim.policy.discovery import load_policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from cudashim.compilers.command import Command
    from cudashim.compilers.driver import Driver, Toolchain
    from cudashim.compilers.options import Option
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.plan.call import Call
    from cudashim.plan.model import Fix, Plan, Reason
    from cudashim.plan.order import Directory
    from cudashim.plan.search import Search
    from cudashim.policy.model import Policy
    from cudashim.system.machine import Machine
    from cudashim.system.retired import Scope
    from cudashim.system.views import View


class Splice:
    """Insertions into and removals from a command's argv, by position."""

    def __init__(self) -> None:
        self.inserted: dict[int, list[str]] = {}
        self.removed: set[int] = set()

    def insert(self, position: int, words: list[str]) -> None:
        self.inserted.setdefault(position, []).extend(words)

    def remove(self, positions: list[int]) -> None:
        self.removed.update(positions)


class Draft:
    def __init__(self, machine: Machine, call: Call, caller: str = "", keeps_stray: bool = False) -> None:
        """`caller` is the compiler cache that runs this call to learn what to hash, if one does.

        With `keeps_stray`, CCCL's headers resolve as they do without cudashim.
        """
        self.keeps_stray = keeps_stray
        self.machine = machine
        self.call = call
        self.caller = caller
        self.compiler = call.compiler
        self.argv = call.argv
        self.variables: dict[str, str | None] = {}
        self.views: list[View] = []
        self.fixes: list[Fix] = []
        self.warnings: list[str] = []
        self.aside: tuple[Reason, str] | None = None
        # Whether the plan holds only for these exact words, and not for the target's other sources.
        self.exact = False
        # The command as it was given, once it has been read, and the policy for it.
        self.given: Command | None = None
        self._policy: Policy | None = None
        # The search order without our edits and with them, and the entries that then resolve to other files.
        self.before: list[Directory] = []
        self.after: list[Directory] = []
        self.changed: set[str] = set()
        self.rivals: dict[str, tuple[list[str], list[str]]] = {}
        self.retired: Scope | None = None
        self.toolkit: Toolkit | None = None
        # For each word of argv, its place among the call's words, or the word itself if it is ours.
        self._origins: list[str | int] = [call.lead[-1], *range(call.start + 1, len(call.words))]
        self._command: Command | None = None
        self._search: Search | None = None

    @property
    def driver(self) -> Driver:
        assert self.call.driver
        return self.call.driver

    @property
    def command(self) -> Command:
        """Return the command as it now stands. Raises UnparsableError."""
        if self._command is None:
            names = [name for name in self.driver.flag_variables if name not in self.variables]
            variables = {name: self.machine.getenv(name) for name in names}
            self._command = self.driver.parse(self.machine, self.compiler, self.argv, variables)
            self.given = self.given or self._command
        return self._command

    @property
    def sources(self) -> list[str]:
        return [source.value for source in self.given.sources] if self.given else []

    @property
    def policy(self) -> Policy:
        self._policy = self._policy or load_policy(self.machine, self.sources)
        return self._policy

    @property
    def search(self) -> Search:
        """Return what the command searches. Once an edit names a view, this stays as it was before that edit."""
        from cudashim.plan.search import Search

        if self._search is None:
            self._search = Search(self.machine, self.compiler, self.command, self.policy, self.keeps_stray)
            self.toolkit = self._search.toolkit
            self.before = self.before or self._search.order
            self.after = self._search.order
        return self._search

    @property
    def toolchain(self) -> Toolchain | None:
        """Return the compilers, if a pass has probed them."""
        return self._search.toolchain if self._search else None

    def displace(self, loser: Directory, winner: Directory, names: Iterable[str]) -> None:
        """Note that some entries of a directory will resolve to another's."""
        for name in names:
            self.changed.add(name)
            for folders, directory in zip(self.rivals.setdefault(name, ([], [])), (winner, loser)):
                if (folder := self.machine.absolute(directory.shows)) not in folders:
                    folders.append(folder)

    def edit(self, splice: Splice, *fixes: Fix, search_again: bool = True) -> None:
        argv: list[str] = []
        origins: list[str | int] = []
        for position in range(len(self.argv) + 1):
            argv += splice.inserted.get(position, ())
            origins += splice.inserted.get(position, ())
            if position < len(self.argv) and position not in splice.removed:
                argv.append(self.argv[position])
                origins.append(self._origins[position])
        self.argv, self._origins, self._command = argv, origins, None
        self._search = None if search_again else self._search
        self.fixes += fixes

    def append(self, words: list[str], *fixes: Fix) -> None:
        splice = Splice()
        splice.insert(self.command.end, words)
        self.edit(splice, *fixes)

    def replace(self, old: list[Option], words: list[str], *fixes: Fix) -> None:
        """Put words in the place of some options, wherever those came from, or at the end if there are none."""
        numbers = list(map(self.command.options.index, old))
        if not all(option.positions for option in old):
            self.inline(variables=any(not 0 < word.index < len(self.argv) for option in old for word in option.words))
        options = [self.command.options[number] for number in numbers]
        splice = Splice()
        splice.remove([position for option in options for position in option.positions])
        splice.insert(min((option.anchor for option in options), default=self.command.end), words)
        self.edit(splice, *fixes)

    def inline(self, variables: bool) -> None:
        """Move the words of response files, and if asked those of the driver's variables, into argv."""
        words = [word for word in self.command.words if variables or 0 < word.index < len(self.argv)]
        self._origins[1:] = [word.text if word.origin else self._origins[word.index] for word in words]
        self.argv = [self.argv[0], *(word.text for word in words)]
        if variables:
            self.variables.update({name: None for name in self.driver.flag_variables if self.machine.getenv(name)})
        self._command = self._search = None

    def call_by(self, path: str, *fixes: Fix) -> None:
        """Have the compiler called by another path."""
        self.compiler = self._origins[0] = path
        self.argv = [path, *self.argv[1:]]
        self.fixes += fixes

    def plan(self) -> Plan:
        call, given = self.call, self.given

        def placed(option: Option) -> str | int:
            return (
                call.start + option.positions[-1]
                if option.positions and option.texts[-1] == option.value
                else option.value
            )

        working = given and (given.sources or given.links)
        return {
            "program": call.program if call.wrappers or self.compiler == call.compiler else self.compiler,
            "argv": compacted([*call.wrappers, *self._origins]),
            "variables": self.variables,
            "views": self.views,
            "fixes": self.fixes,
            "warnings": self.warnings,
            "aside": self.aside,
            "retired": self.retired,
            "compiler": self.compiler,
            "toolkit": self.toolkit.root if self.toolkit else None,
            "sources": compacted(list(map(placed, given.sources)) if given else []),
            "output": compacted([placed(given.output)] if given and given.output else []),
            "stage": ""
            if not (given and working)
            else "link"
            if given.links
            else "preprocess"
            if given.only_preprocesses
            else "compile",
            "searched": [one.shows for one in self.after if not one.mention.built_in] if self.changed else [],
            "changed": sorted(self.changed),
            "included": given.first_headers if given else [],
            "keeps_stray": self.keeps_stray,
        }
