"""What planning yields. The launcher execs it; `explain`, `compdb` and the log print it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.policy.model import Policy
    from cudashim.search.order import Directory
    from cudashim.toolchain.toolchain import Toolchain
    from cudashim.toolchain.toolkit import Toolkit


class Fix:
    """One thing a rule did."""

    def __init__(self, rule: str, action: str, path: str = "", detail: str = "") -> None:
        self.rule = rule
        # "order", "add", "view", "link", "architectures" or "compiler"
        self.action = action
        # The directory that it put in place, if any.
        self.path = path
        self.detail = detail

    def as_json(self) -> dict[str, str]:
        return {"rule": self.rule, "action": self.action, "path": self.path, "detail": self.detail}


class Plan:
    def __init__(self, argv: list[str]) -> None:
        # The compiler's argv, edited.
        self.argv = argv
        # Variables whose flags moved into argv.
        self.unset: list[str] = []
        self.fixes: list[Fix] = []
        self.warnings: list[str] = []
        # Why the command was not looked into, if it was not.
        self.stood_aside = ""
        # Whether the plan holds only for these exact words, not for the target's other sources.
        self.exact = False
        # As given, before any edit.
        self.command: Command | None = None
        self.policy: Policy | None = None
        self.toolchain: Toolchain | None = None
        self.toolkit: Toolkit | None = None
        self.before: list[Directory] = []
        self.after: list[Directory] = []

    @property
    def sources(self) -> list[str]:
        return [source.value for source in self.command.sources] if self.command else []
