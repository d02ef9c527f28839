"""What the text of a failed compile's sources shows, as far as there is time to read."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from cudashim.cuda.environments import in_environment
from cudashim.diagnosis.failure.project import BUILD_FILES, root_above, sources_in
from cudashim.plan.includes import Walk

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.plan.includes import Include

_CPU_SECONDS = 0.25
_MAX_OWN_FILES = 200
_MAX_BYTES = 1 << 20


class Reading:
    def __init__(self, compile: Compile) -> None:
        self.compile = compile
        machine, draft = compile
        self.root = root_above(machine, draft.sources[0]) if draft.sources else machine.cwd
        foreign = [
            one
            for one in draft.after
            if one.mention.built_in
            or not {"project", "vendored"} & set(one.groups)
            or in_environment(machine, one.shows)
        ]
        self._foreign = tuple(f"{machine.real(path)}/" for one in foreign for path in (one.path, one.shows))
        self._walk = Walk.of(draft) if draft.sources else None
        includes = list(self._includes(draft.sources))
        # Each header that is certain to be included and is not found, with the file that includes it.
        self.absent = [(one.header, one.includer) for one in includes if one.certain and not one.found]
        # A header that includes nothing is missed, but such a one has no standard header to thank for anything.
        own = [
            path for path in dict.fromkeys([*draft.sources, *(one.includer for one in includes)]) if self.is_own(path)
        ]
        self.own_texts = {machine.tidy(path): machine.text(path, _MAX_BYTES) for path in own[:_MAX_OWN_FILES]}

    def is_own(self, path: str) -> bool:
        """Tell whether a file is the project's, and not the toolkit's, the compiler's or a package's."""
        machine = self.compile.machine
        is_installed = machine.real(path).startswith(self._foreign)
        return machine.is_file(path) and (path in self.compile.draft.sources or not is_installed)

    def absent_elsewhere(self) -> list[tuple[str, str]]:
        """Return what the project's other sources lack, which the build has not come to yet."""
        machine = self.compile.machine
        others = list(sources_in(self.root)) if machine.among(self.root, frozenset(BUILD_FILES)) else []
        return [(one.header, one.includer) for one in self._includes(others) if one.certain and not one.found]

    def _includes(self, sources: list[str]) -> Iterator[Include]:
        deadline = time.thread_time() + _CPU_SECONDS
        for include in self._walk.includes(sources) if self._walk else ():
            yield include
            if time.thread_time() > deadline:
                return
