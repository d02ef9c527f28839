"""The report of `doctor`."""

from __future__ import annotations

from typing import Any

from cudashim.cli.reports.console import BAD, CAUTION, GOOD, QUIET, Cell, Report, table, text
from cudashim.diagnosis.finding import CUDASHIM, NOBODY, USER
from cudashim.diagnosis.pasting import counted


class DoctorReport(Report):
    def draw(self, data: dict[str, Any]) -> None:
        self._toolkits(data["toolkits"])
        self._compilers(data["compilers"])
        if data["environments"]:
            self.heading("Environments")
        for prefix in data["environments"]:
            self.say(self.path(prefix), indent=2)
        self._shadows(data["shadows"])
        self.findings(data["findings"])
        fixers = [finding["fixer"] for finding in data["findings"] if finding["fixer"] != NOBODY]
        self.gap()
        if fixers:
            split = f"{fixers.count(USER)} for you to fix, {fixers.count(CUDASHIM)} that cudashim fixes"
            self.say(f"{counted(len(fixers), 'problem')}: {split}.", BAD if USER in fixers else CAUTION)
        else:
            self.say("No problem found.", GOOD)

    def _toolkits(self, toolkits: list[dict[str, Any]]) -> None:
        self.heading("Toolkits")
        if not toolkits:
            self.say("None: no nvcc is on PATH, and CUDA_HOME names no toolkit.", indent=2)
            return
        rows = table(">", "Root", ">CUDA", ">CCCL", "Found by")
        for toolkit in toolkits:
            style = GOOD if toolkit["active"] else ""
            cells = (self.path(toolkit["root"]), toolkit["version"] or "none", toolkit["cccl"] or "none")
            rows.add_row(
                "*" if toolkit["active"] else "",
                *(Cell(text(cell, style)) for cell in cells),
                Cell(*map(text, toolkit["found_by"])),
            )
        self.show(rows)
        active = toolkits[0]
        if "PATH" in active["found_by"]:
            self.say(f"* `nvcc` runs {self.path(active['nvcc'])}")
        else:
            self.say("* No nvcc is on PATH; this is the toolkit that a build would find.")

    def _compilers(self, compilers: list[dict[str, Any]]) -> None:
        if not compilers:
            return
        self.heading("Host compilers")
        rows = table(">", "Path", ">Version", "Found by")
        for compiler in compilers:
            style = GOOD if compiler["under_nvcc"] else ""
            cells = (
                self.path(compiler["path"]),
                f"{compiler['family']} {compiler['version']}",
                ", ".join(compiler["found_by"]),
            )
            rows.add_row("*" if compiler["under_nvcc"] else "", *(Cell(text(cell, style)) for cell in cells))
        self.show(rows)
        if any(compiler["under_nvcc"] for compiler in compilers):
            self.say("* nvcc's host compiler")

    def _shadows(self, shadows: list[dict[str, Any]]) -> None:
        if shadows:
            self.heading("Other copies of the toolkit's headers")
        for folder in dict.fromkeys(shadow["directory"] for shadow in shadows):
            self.say(self.path(folder), indent=2)
            for shadow in (shadow for shadow in shadows if shadow["directory"] == folder):
                own = (
                    f" (toolkit: {shadow['toolkit_release']})"
                    if shadow["release"] and shadow["toolkit_release"]
                    else ""
                )
                held = shadow["release"] or ", ".join(shadow["names"][:3])
                line = f"{held}{own}, from {shadow['package'] or 'no known package'}"
                self.say(line, QUIET if shadow["fixer"] == NOBODY else CAUTION, indent=4)
