"""What one compile searches: its compilers, its directories in order with their groups, and its toolkit."""

from __future__ import annotations

from cudashim.cuda.ambient import ambient_toolkit
from cudashim.plan.groups import Classifier
from cudashim.plan.order import all_mentions, search_order
from cudashim.plan.toolkit_choice import host_toolkit, own_toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Command
    from cudashim.policy.model import Policy
    from cudashim.system.machine import Machine


class Search:
    def __init__(self, machine: Machine, compiler: str, command: Command, policy: Policy, keeps_stray: bool) -> None:
        self.command = command
        toolchain = self.toolchain = command.driver.probe(machine, compiler, command)
        self.mentions = all_mentions(machine, command, toolchain)
        self.order = search_order(machine, self.mentions)
        processor = toolchain.host.processor
        self.toolkit = own_toolkit(machine, toolchain, self.order) or host_toolkit(machine, processor, self.order)
        if self.toolkit is None and any(rule.always for rule in policy.additions):
            self.toolkit = ambient_toolkit(machine, processor)
        sources = [source.value for source in command.sources]
        self.classifier = Classifier(machine, sources, self.toolkit, policy, command, toolchain, keeps_stray)
        for directory in self.order:
            self.classifier.classify(directory)
        present = {directory.identity for directory in self.order}
        own = [self.toolkit.include, f"{self.toolkit.root}/include"] if self.toolkit else []
        # Whether the command asks for CUDA at all. A toolkit that only the shell suggests gets nothing added.
        self.names_toolkit = any(machine.identity(path) in present for path in own)
