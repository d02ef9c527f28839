"""From a command to a plan. All that it learns of the machine comes through `Machine`."""

from __future__ import annotations

from cudashim.errors import CudashimError
from cudashim.parse.nvcc import FLAG_VARIABLES
from cudashim.parse.words import UnparsableError
from cudashim.plan.model import Plan
from cudashim.policy.discovery import load_policy
from cudashim.toolchain.toolchain import parse, toolchain_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.policy.model import Policy
    from cudashim.store.machine import Machine


def make_plan(machine: Machine, compiler: str, argv: list[str], family: str) -> Plan:
    """Plan `argv`, whose first word stands for the program `compiler`."""
    try:
        return _Planner(machine, compiler, argv, family).plan()
    except UnparsableError as error:
        plan = Plan(argv)
        plan.stood_aside = f"cannot parse the command: {error}"
        plan.exact = True
        return plan


class _Planner:
    def __init__(self, machine: Machine, compiler: str, argv: list[str], family: str) -> None:
        self._machine = machine
        self._compiler = compiler
        self._family = family
        self._plan = Plan(argv)

    def plan(self) -> Plan:
        machine, plan = self._machine, self._plan
        command = plan.command = self._parse()
        host_link = command.links and self._family != "nvcc"
        if not (command.sources or host_link or command.architecture_options):
            plan.stood_aside = "it compiles and links nothing"
            return plan
        policy = plan.policy = load_policy(machine, plan.sources)
        plan.warnings += [f"{path}: ignored, because another user owns it" for path in policy.untrusted]
        if policy.architectures:
            command = self._filter_architectures(command, policy)
        if command.sources:
            self._order_includes(command, policy)
        else:
            plan.stood_aside = "it preprocesses no source"
        if host_link and any(rule.always for rule in policy.additions):
            from cudashim.plan.libraries import add_toolkit_libraries

            add_toolkit_libraries(machine, plan, self._parse(), policy)
        if self._family == "nvcc":
            from cudashim.plan.nvcc_checks import check_nvcc

            check_nvcc(machine, plan, self._parse)
        return plan

    def _parse(self) -> Command:
        names = FLAG_VARIABLES if self._family == "nvcc" else ()
        variables = {name: self._machine.getenv(name) for name in names if name not in self._plan.unset}
        return parse(self._machine, self._plan.argv, self._family, variables)

    def _inline(self, command: Command, variables: bool) -> Command:
        """Move the words of response files, and if asked of nvcc's variables, into argv, where they can be edited."""
        in_argv = range(1, len(command.argv))
        self._plan.argv = [
            command.argv[0],
            *(word.text for word in command.words if variables or word.index in in_argv),
        ]
        if variables:
            self._plan.unset = [name for name in FLAG_VARIABLES if self._machine.getenv(name)]
        return self._parse()

    def _filter_architectures(self, command: Command, policy: Policy) -> Command:
        from cudashim.plan.architectures import filter_architectures, rewritten

        self._plan.exact = any(rule.globs for rule in policy.architectures)
        change = filter_architectures(self._machine, self._compiler, command, policy.architectures)
        if change is None:
            return command
        options = command.architecture_options
        if not all(option.positions for option in options):
            outside = any(not 0 < word.index < len(command.argv) for option in options for word in option.words)
            command = self._inline(command, variables=outside)
        self._plan.argv = rewritten(command, change)
        self._plan.fixes += change.fixes
        self._plan.warnings += change.warnings
        return self._parse()

    def _order_includes(self, command: Command, policy: Policy) -> None:
        from cudashim.plan.includes import IncludePlanner

        plan = self._plan
        plan.toolchain = toolchain_of(self._machine, self._compiler, command)
        includes = IncludePlanner(self._machine, command, plan.toolchain, policy)
        reached = includes.plan()
        if reached is None and any(word.index < 0 for word in command.words):
            # Nothing in argv precedes an -Xcompiler in NVCC_PREPEND_FLAGS.
            self._order_includes(self._inline(command, variables=True), policy)
            return
        if reached is None:
            fix = includes.fixes[-1]
            raise CudashimError(
                f'rule "{fix.rule}" needs {fix.path} {fix.detail}, which {self._compiler} adds ahead of any flag'
            )
        plan.toolkit, plan.before = includes.toolkit, includes.before
        plan.argv, plan.after = reached
        plan.fixes += includes.fixes
