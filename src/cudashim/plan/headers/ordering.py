"""The header pass. It adds the toolkit's missing directories, orders whole ones, then settles contested headers."""

from __future__ import annotations

from cudashim.compilers.command import AFTER, FLAG, OWN, Mention
from cudashim.cuda.cmake_tree import is_compiler_probe
from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import cccl_version
from cudashim.plan.headers.arrangements import Arrangement, arrangements, reachable
from cudashim.plan.headers.conflicts import cuda_demands, unmet, whole_directory_demands
from cudashim.plan.model import fix
from cudashim.plan.order import Directory
from cudashim.policy.model import CUDA_SCOPES
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.plan.draft import Draft
    from cudashim.plan.headers.conflicts import Demand
    from cudashim.plan.model import Fix


def run(draft: Draft) -> None:
    ordering = _Ordering(draft)
    if ordering.apply():
        return
    if any(word.index < 0 for word in draft.command.words):
        draft.inline(variables=True)  # Nothing in argv precedes an -Xcompiler in NVCC_PREPEND_FLAGS.
        run(draft)
        return
    last = ordering.fixes[-1]
    raise CudashimError(
        f'rule "{last["rule"]}" needs {last["path"]} {last["detail"]}, which {draft.compiler} adds ahead of any flag'
    )


class _Ordering:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._machine = draft.machine
        self._search = draft.search
        self._command = draft.search.command
        self._cuda_rules = [rule for rule in draft.policy.orders if rule.headers in CUDA_SCOPES]
        self.fixes: list[Fix] = []

    def apply(self) -> bool:
        """Edit the draft to the first arrangement that flags can bring about, and tell whether there is one."""
        draft, start = self._draft, Arrangement.of(self._search.order)
        is_probe = any(map(is_compiler_probe, draft.sources))
        for candidate in self._for_cmake_probe(start) if is_probe else self._candidates(start):
            if self._search.toolkit is None and candidate.order == start.order and candidate.user == start.user:
                return True
            from cudashim.plan.headers.finishing import finish

            if finish(draft, start, candidate, self.fixes, is_probe):
                return True
        return False

    def _candidates(self, start: Arrangement) -> Iterator[Arrangement]:
        """Yield arrangements that satisfy the policy, the smallest change first."""
        machine = self._machine
        current = Arrangement(start.user, start.system + self._additions())
        rules = [rule for rule in self._draft.policy.orders if rule.headers not in CUDA_SCOPES]
        standing = whole_directory_demands(machine, rules, current.order)
        if broken := unmet(standing, current.order):
            self._note(broken)
            options = list(arrangements(current, standing))
            current = next(self._harmless(current, options, standing), options[0])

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
            yield from self._harmless(current, list(arrangements(current, standing + demands)), demands)
        yield from self._with_views(current, demands)

    def _for_cmake_probe(self, start: Arrangement) -> Iterator[Arrangement]:
        """Leave CMake's probe alone, unless foreign runtime headers would fail it. Then a view is safe to add."""
        demands = cuda_demands(self._machine, self._cuda_rules, start.order)
        if any(demand.names - CCCL for demand in demands):
            self._note(demands)
            yield from self._with_views(start, demands)
        else:
            yield start

    def _harmless(
        self, current: Arrangement, options: list[Arrangement], demands: list[Demand]
    ) -> Iterator[Arrangement]:
        from cudashim.plan.headers.safety import is_harmless

        return (new for new in options if is_harmless(self._machine, self._command, current, new, demands))

    def _with_views(self, current: Arrangement, demands: list[Demand]) -> Iterator[Arrangement]:
        from cudashim.plan.headers.views import with_views

        return (with_views(self._machine, self._command, current, demands, as_user) for as_user in (False, True))

    def _additions(self) -> list[Directory]:
        """Return the toolkit's directories that the command lacks and should get, last of all."""
        machine, search = self._machine, self._search
        present = {directory.identity for directory in search.order}
        absent = [
            Directory(Mention(path, (AFTER, FLAG, OWN, 0), "cudashim"), machine.identity(path))
            for path in (search.toolkit.includes if search.toolkit else ())
            if machine.identity(path) not in present
        ]
        for directory in absent:
            search.classifier.classify(directory)
        if rule := next((rule for rule in self._draft.policy.additions if search.names_toolkit or rule.always), None):
            self.fixes += [fix(rule.name, "add", directory.path, "searched last") for directory in absent]
            found = {name for directory in search.order for name in directory.cuda_names}
            self._draft.changed.update(name for directory in absent for name in directory.cuda_names - found)
            return absent
        return self._replacements(absent)

    def _replacements(self, absent: list[Directory]) -> list[Directory]:
        """Return the toolkit directories to add when the command searches an environment's CUDA headers but not the
        toolkit's. If only CCCL clashes, add only CCCL: showing cuda.h too would make configure switch CUDA on."""
        demands = cuda_demands(self._machine, self._cuda_rules, self._search.order + absent)
        demands = [demand for demand in demands if demand.winner in absent and "env" in demand.loser.groups]
        contested = {name for demand in demands for name in demand.names}
        if not contested or not contested <= CCCL:
            return absent if contested else []
        from cudashim.plan.headers.views import showing

        return [
            one if one.cuda_names <= CCCL else showing(self._machine, one, sorted(one.cuda_names & CCCL))
            for one in absent
            if one.cuda_names & CCCL
        ]

    def _note(self, demands: list[Demand]) -> None:
        for demand in demands:
            winner, loser = demand.winner, demand.loser
            self.fixes.append(fix(demand.rule.name, "order", winner.path, f"ahead of {loser.path}"))
            self._draft.displace(loser, winner, demand.names or ["*"])
            unknown = demand.names & {"cub", "thrust"} and not cccl_version(self._machine, loser.path)
            warning = f"{loser.path} has a CCCL that declares no release, so {winner.shows} goes ahead of it"
            self._draft.warnings += [warning] if unknown and warning not in self._draft.warnings else []
