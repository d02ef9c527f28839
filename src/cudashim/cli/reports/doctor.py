"""The report of `doctor`."""

from __future__ import annotations

from typing import Any

from cudashim.cli.reports.console import BAD, CAUTION, GOOD, QUIET, Cell, Report, table, text
from cudashim.diagnosis.finding import CUDASHIM, NOBODY, USER

_BUILDS = {"make": "Make", "cmake": "CMake", "pytorch": "PyTorch"}
# As notes, these say how to get an nvcc, or what the shell's hook is fixing.
_ALWAYS_SHOWN = ("no-nvcc", "shadowed-headers", "needs-repair")


class DoctorReport(Report):
    def draw(self, data: dict[str, Any], verbose: bool) -> None:
        fixers = {finding["fixer"] for finding in data["findings"]}
        self.say(data["verdict"], f"bold {BAD if USER in fixers else CAUTION if CUDASHIM in fixers else GOOD}")
        self._facts(data, verbose)
        shown = [one for one in data["findings"] if verbose or one["fixer"] != NOBODY or one["kind"] in _ALWAYS_SHOWN]
        self.findings(shown)
        if verbose:
            self._toolkits(data["toolkits"])
            self._compilers(data["compilers"])
            if data["environments"]:
                self.heading("Environments")
            for prefix in data["environments"]:
                self.say(self.path(prefix), indent=2)
            self._shadows(data["shadows"])

    def _facts(self, data: dict[str, Any], verbose: bool) -> None:
        facts = {}
        active = next((toolkit for toolkit in data["toolkits"] if toolkit["active"]), None)
        host = next((compiler for compiler in data["compilers"] if compiler["under_nvcc"]), None)
        if active:
            facts["Toolkit"] = f"CUDA {active['version'] or 'without headers'} in {self.path(active['root'])}"
        if host:
            facts["Compiler"] = f"{host['family']} {host['version']}, {self.path(host['path'])}"
        if torch := data["pytorch"]:
            facts["PyTorch"] = (
                f"{torch['version']}, built {'with CUDA ' + torch['cuda'] if torch['cuda'] else 'without CUDA'}"
            )
        facts["GPU"] = (", ".join(data["gpus"]) or "none") + (
            f", driver for CUDA {data['driver']}" if data["driver"] else ""
        )
        if trial := data["trial"]:
            result = "compiled and linked" if trial["passed"] else "failed to build"
            facts["Trial"] = f"a small kernel {result}" + (
                f" for {trial['architecture']}" if trial["architecture"] else ""
            )
        for way, nvcc in data["nvcc_for"].items() if verbose else ():
            facts[f"{_BUILDS[way]} finds"] = self.path(nvcc) if nvcc else "no nvcc"
        width = max(map(len, facts)) + 2
        for name, fact in facts.items():
            self.say(fact, indent=2 + width, label=name)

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
            self.say("* No nvcc is on PATH. This is the first toolkit found, and the one that was tried.")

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
