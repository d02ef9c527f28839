"""The warnings after a build that succeeded, but linked something that its Python cannot load."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.diagnosis.failure.probes import probe_kind

if TYPE_CHECKING:
    from cudashim.diagnosis.failure.build import Build
    from cudashim.diagnosis.finding import Finding
    from cudashim.diagnosis.loading import Loader
    from cudashim.intercept.server import Exit

_SEARCHED_BYTES = 8 << 20


class Linked:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._loader: Loader | None = None
        self._findings: dict[str, Finding] = {}
        self._made: dict[str, None] = {}

    def look(self, ended: Exit) -> None:
        """Try out a shared library, if it is a Python module or a Python's build made it."""
        named = [value for word, value in zip(ended.argv, ended.argv[1:]) if word == "-o"]
        library = os.path.join(ended.cwd, named[-1]) if named else ""
        if not os.path.isfile(library) or probe_kind(ended.cwd, ended.argv):
            return
        if not (self._build.is_python or _is_module(library)):
            return
        from cudashim.diagnosis.failure.failed_call import as_called
        from cudashim.diagnosis.loading import Loader
        from cudashim.diagnosis.shell.survey import Shell

        if self._loader is None:
            shell = Shell(self._build.machine, self._build.argv)
            if not shell.python:
                return
            self._loader = Loader(shell, shell.python)
        link = as_called(ended)
        for finding in self._loader.check(link, library):
            self._findings.setdefault(finding.kind, finding)
            if _needs_rebuilding(finding):
                objects = [one.value for one in link.draft.command.inputs if one.value.endswith(".o")]
                self._made.update(dict.fromkeys(map(link.machine.tidy, [library, *objects])))

    def warnings(self) -> list[str]:
        if not self._findings:
            return []
        from cudashim.diagnosis.failure.advice import advice
        from cudashim.diagnosis.failure.cmake_cache import ALL_COMPILERS, Tree, trees_of
        from cudashim.diagnosis.loading import TOO_NEW
        from cudashim.diagnosis.pasting import command_line, short_path

        build, lines = self._build, ["The build succeeded, but Python will not be able to load what it linked."]
        for finding in (finding for finding in self._findings.values() if not _needs_rebuilding(finding)):
            lines += [f"{finding.summary} {finding.advice}", *(f"  {command}" for command in finding.remedy)]
        if findings := list(filter(_needs_rebuilding, self._findings.values())):
            left = list(filter(os.path.isfile, self._made))
            removal = (
                [command_line("rm", "--", *(short_path(path, build.machine.cwd) for path in left))] if left else []
            )
            roots = trees_of(build, map(os.path.dirname, left)) if TOO_NEW in self._findings else []
            trees = [Tree(root, ALL_COMPILERS) for root in roots]
            findings[0] = findings[0]._replace(arguments=build.afresh())
            lines += advice(build, findings, trees, removal)
        return lines


def _needs_rebuilding(finding: Finding) -> bool:
    return finding.kind != "library-not-on-path"


def _is_module(library: str) -> bool:
    with open(library, "rb") as file:
        start = file.read(_SEARCHED_BYTES)
    return b"PyInit_" in start or b"libc10.so\0" in start
