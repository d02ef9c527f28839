"""Planning the search order of one compile."""

from __future__ import annotations

from cudashim.parse.command import AFTER, OWN, Mention
from cudashim.plan.arrangements import Arrangement, arrangements, reachable
from cudashim.plan.conflicts import cuda_demands, unmet, whole_directory_demands
from cudashim.plan.edits import Editor
from cudashim.plan.model import Fix
from cudashim.plan.safety import is_harmless
from cudashim.plan.views import View, with_views
from cudashim.policy.model import CUDA_SCOPES
from cudashim.search.cuda_names import CCCL
from cudashim.search.groups import Classifier
from cudashim.search.order import Directory, all_mentions, search_order
from cudashim.search.toolkit_choice import host_toolkit, own_toolkit
from cudashim.toolchain.ambient import ambient_toolkit
from cudashim.toolchain.cmake_tree import is_compiler_probe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.parse.command import Command
    from cudashim.plan.conflicts import Demand
    from cudashim.policy.model import Policy
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolchain import Toolchain


class IncludePlanner:
    """Adds the toolkit's missing directories, orders whole directories, then settles contested CUDA headers."""

    def __init__(self, machine: Machine, command: Command, toolchain: Toolchain, policy: Policy) -> None:
        self._machine = machine
        self._command = command
        self._toolchain = toolchain
        self._policy = policy
        self._mentions = all_mentions(machine, command, toolchain)
        self.before = search_order(machine, self._mentions)
        self._with_cuda = any(rule.always for rule in policy.additions)
        self.toolkit = (
            own_toolkit(machine, toolchain, self.before)
            or host_toolkit(machine, toolchain, self.before)
            or (ambient_toolkit(machine, toolchain.host.processor) if self._with_cuda else None)
        )
        self._classifier = Classifier(machine, command, toolchain, self.toolkit, policy)
        for directory in self.before:
            self._classifier.classify(directory)
        self._cuda_rules = [rule for rule in policy.orders if rule.headers in CUDA_SCOPES]
        self.fixes: list[Fix] = []

    def plan(self) -> tuple[list[str], list[Directory]] | None:
        """The edited argv and its search order; None if no flag can bring that order about."""
        start = Arrangement.of(self.before)
        candidates = self._for_cmake_probe(start) if self._is_cmake_probe() else self._candidates(start)
        for candidate in candidates:
            if candidate.order == start.order and candidate.user == start.user:
                return self._command.argv, self.before
            editor = Editor(self._machine, self._command, self._toolchain, self._mentions)
            if reached := editor.reach(start, candidate):
                self.fixes += [
                    Fix(self.fixes[-1].rule, "view", view.path, view.description)
                    for view in candidate.order
                    if isinstance(view, View)
                ]
                return reached
        return None

    def _candidates(self, start: Arrangement) -> Iterator[Arrangement]:
        """Arrangements that satisfy the policy, the smallest change first."""
        machine = self._machine
        current = Arrangement(start.user, start.system + self._additions())
        rules = [rule for rule in self._policy.orders if rule.headers not in CUDA_SCOPES]
        standing = whole_directory_demands(machine, rules, current.order)
        if broken := unmet(standing, current.order):
            self._note(broken)
            options = list(arrangements(current, standing))
            harmless = (new for new in options if is_harmless(machine, self._command, current, new, standing))
            current = next(harmless, options[0])

        demands = [
            demand
            for demand in cuda_demands(machine, self._cuda_rules, current.order)
            if demand.winner not in reachable(demand.loser, standing)  # An explicit order wins.
        ]
        if not demands:
            yield current
            return
        self._note(demands)
        if not any("libc" in demand.winner.groups for demand in demands):
            options = list(arrangements(current, standing + demands))
            yield from (new for new in options if is_harmless(machine, self._command, current, new, demands))
        yield with_views(machine, self._command, current, demands, as_user=False)
        yield with_views(machine, self._command, current, demands, as_user=True)

    def _is_cmake_probe(self) -> bool:
        return any(is_compiler_probe(source.value) for source in self._command.sources)

    def _for_cmake_probe(self, start: Arrangement) -> Iterator[Arrangement]:
        """Leave it alone, unless foreign runtime headers would fail it. No project names a view, so one is safe."""
        demands = cuda_demands(self._machine, self._cuda_rules, start.order)
        if not any(demand.names - CCCL for demand in demands):
            yield start
            return
        self._note(demands)
        yield with_views(self._machine, self._command, start, demands, as_user=False)
        yield with_views(self._machine, self._command, start, demands, as_user=True)

    def _additions(self) -> list[Directory]:
        """The toolkit's directories that the command lacks and should get, last of all."""
        if self.toolkit is None:
            return []
        machine = self._machine
        present = {directory.identity for directory in self.before}
        absent = [
            Directory(Mention(path, (AFTER, OWN, 0), "cudashim"), machine.identity(path))
            for path in self.toolkit.includes
            if machine.identity(path) not in present
        ]
        for directory in absent:
            self._classifier.classify(directory)
        named = any(
            machine.identity(path) in present for path in (self.toolkit.include, f"{self.toolkit.root}/include")
        )
        if rule := next((rule for rule in self._policy.additions if named or rule.always), None):
            self.fixes += [Fix(rule.name, "add", directory.path, "searched last") for directory in absent]
            return absent
        return self._replacements(absent)

    def _replacements(self, absent: list[Directory]) -> list[Directory]:
        """Of a toolkit that the command does not name, as little as will replace an environment's copies."""
        demands = cuda_demands(self._machine, self._cuda_rules, self.before + absent)
        demands = [demand for demand in demands if demand.winner in absent and "env" in demand.loser.groups]
        contested = {name for demand in demands for name in demand.names}
        if not contested or not contested <= CCCL:
            return absent if contested else []
        # Showing cuda.h as well would make configure scripts switch CUDA on.
        return [
            directory
            if directory.cuda_names <= CCCL
            else View(self._machine, directory, sorted(directory.cuda_names & CCCL))
            for directory in absent
            if directory.cuda_names & CCCL
        ]

    def _note(self, demands: list[Demand]) -> None:
        self.fixes += [
            Fix(demand.rule.name, "order", demand.winner.path, f"ahead of {demand.loser.path}") for demand in demands
        ]
