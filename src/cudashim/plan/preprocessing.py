"""Asking the real preprocessor which files a draft's command reads."""

from __future__ import annotations

import re
import tempfile

from cudashim.compilers.probe import ask
from cudashim.cuda.environments import INCLUDE_VARIABLES
from cudashim.system import views

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft

_OUTPUT_ROLES = (
    "output",
    "depfile",
    "dependencies",
    "no-link",
    "preprocess-only",
    "user-dependencies",
    "user-dependencies-only",
)
_PATH_IN_RULE = re.compile(r"(?:\\.|\S)+")


def headers_read(draft: Draft) -> set[tuple[int, int] | None] | None:
    """Return the identities of the files that the edited command reads; None if it cannot be preprocessed."""
    machine, command = draft.machine, draft.command
    machine.take_time()
    words = command.without([option for option in command.options if option.role in _OUTPUT_ROLES])
    with tempfile.TemporaryDirectory(prefix="cudashim-") as scratch:
        for number, view in enumerate(draft.views):  # Planning leaves nothing behind, so these are copies.
            views.write({**view, "path": f"{scratch}/{number}"})
            words = [word.replace(view["path"], f"{scratch}/{number}") for word in words]
        variables = {name: machine.environ[name] for name in INCLUDE_VARIABLES if name in machine.environ}
        status, rule = ask(machine, [draft.compiler, "-w", "-M", *words], variables)
        paths = (re.sub(r"\\([ #])|\$(?=\$)", r"\1", path) for path in _PATH_IN_RULE.findall(rule))
        return None if status else set(map(machine.unwatched().identity, paths))
