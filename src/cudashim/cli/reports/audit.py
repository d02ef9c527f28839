"""The report of `audit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.cli.reports.console import BAD, CAUTION, GOOD, QUIET, Cell, Report, table, text
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.audit.origins import STRAY, TOOLKIT, VENDORED
from cudashim.diagnosis.audit.precompiled import SUFFIXES
from cudashim.diagnosis.audit.rebuilding import rebuild_commands
from cudashim.diagnosis.audit.result import GAPS
from cudashim.diagnosis.pasting import counted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.diagnosis.audit.result import Audit, Judged

_MAX_LISTED = 20
_STYLES = {STRAY: BAD, TOOLKIT: "", VENDORED: ""}


class AuditReport(Report):
    def draw(self, audit: Audit) -> None:
        self.say(
            f"{self.path(audit.root)}: {counted(audit.objects, 'object')} with dependency data,"
            f" {len(audit.judged):,} with CUDA headers"
        )
        if audit.objects_gone:
            self.say("None of them exists any more; this is what the last build used.", CAUTION)
        if audit.evidence:
            toolkit, how = audit.evidence
            self.say(f"Toolkit: CUDA {dotted(toolkit.version)} in {self.path(toolkit.root)}, going by {how}")
        self._usage(audit)
        self._objects("Built against stray headers", audit.stray)
        self._objects("Built against a different release from the rest", audit.other_release)
        for kind, paths in audit.gaps.items():
            self.heading("Not checked", CAUTION)
            self.say(GAPS[kind], indent=2)
            self._paths(paths if kind != "no-data" else [])
        if audit.wrong:
            self._remedy(audit)
        self.gap()
        if audit.wrong:
            self.say(f"{counted(len(audit.wrong), 'object')} to rebuild.", BAD)
        elif audit.gaps:
            self.say("The audit is incomplete.", CAUTION)
        else:
            self.say("No problem found.", GOOD)

    def _usage(self, audit: Audit) -> None:
        if usage := audit.usage():
            self.heading("CUDA headers used")
            rows = table("Release", "Directory", ">Origin", ">Objects")
            rows.columns[0].no_wrap = True
            for origin, count in usage.items():
                cells = (origin.release or origin.component, self.path(origin.folder), origin.verdict, f"{count:,}")
                rows.add_row(*(Cell(text(cell, _STYLES.get(origin.verdict, CAUTION))) for cell in cells))
            self.show(rows)

    def _objects(self, title: str, entries: list[Judged]) -> None:
        if entries:
            self.heading(title, BAD)
        for entry in entries[:_MAX_LISTED]:
            self.say(self.path(entry.source), indent=2)
            for origin, header in (entry.strays or entry.headers).items():
                self.say(self.path(header) + (f" ({origin.release})" if origin.release else ""), QUIET, indent=4)
        self._rest(entries, indent=2)

    def _paths(self, paths: list[str]) -> None:
        for path in paths[:_MAX_LISTED]:
            self.say(self.path(path), indent=4)
        self._rest(paths, indent=4)

    def _rest(self, items: Sequence[object], indent: int) -> None:
        if len(items) > _MAX_LISTED:
            self.say(f"and {len(items) - _MAX_LISTED:,} more; --json lists all", indent=indent)

    def _remedy(self, audit: Audit) -> None:
        self.heading("To rebuild just these")
        stuck = {origin.folder: None for entry in audit.stray for origin in entry.strays if not origin.fixable}
        for folder in stuck:
            self.say(
                f"First take {self.path(folder)} off the include path:"
                " it is in no environment, so no default rule moves it.",
                indent=2,
            )
        if audit.other_release and audit.evidence:
            self.say(f"First make sure that every compile uses {self.path(audit.evidence.toolkit.root)}.", indent=2)
        if audit.outside:
            self.say(f"These are outside {self.path(audit.root)}. Delete them if they are this build's:", indent=2)
            self._paths(audit.outside)
        if audit.objects_gone:
            self.say("The data names no object that exists. Delete any that were moved.", indent=2)
        self.commands(rebuild_commands(audit, self._machine.cwd))
        if any(entry.output.endswith(SUFFIXES) for entry in audit.wrong):
            self.say(
                "Objects that used the precompiled header need rebuilding too. CMake and Meson see to that.", indent=2
            )
        if not all(entry.build and not entry.build.only_compiles for entry in audit.wrong):
            self.say("Then put `cudashim run --` in front of the command that built them.", indent=2)
