"""All that `doctor` says about a shell, as the data of its --json."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from cudashim.compilers.facts import host_facts
from cudashim.cuda.ambient import ROOT_VARIABLES
from cudashim.cuda.environments import active_environments, active_sites
from cudashim.cuda.finder import IN_WHEEL, installations
from cudashim.cuda.hosts import host_compilers
from cudashim.cuda.toolkit import toolkit_at
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import nvidia_folders
from cudashim.diagnosis.audit.auditor import audit
from cudashim.diagnosis.audit.nearby import nearby_trees
from cudashim.diagnosis.checks import clang_wrappers, mismatched_parts
from cudashim.diagnosis.checks.every import findings_for
from cudashim.diagnosis.checks.installing import LIBRARIES, install_command
from cudashim.diagnosis.checks.stale_precompiled import stale_precompiled
from cudashim.diagnosis.doctor.settings import missing_compilers, refused_flags
from cudashim.diagnosis.doctor.shadows import HOOK_THE_SHELL, as_findings, shadows_in
from cudashim.diagnosis.doctor.trials import clang_trial, host_trial, nvcc_trial
from cudashim.diagnosis.finding import CUDASHIM, NOBODY, Finding
from cudashim.diagnosis.pasting import quoted
from cudashim.intercept.variables import is_hooked
from cudashim.policy.discovery import load_policy
from cudashim.system.errors import CudashimError

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from cudashim.cuda.finder import Installation
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.doctor.shadows import Shadow
    from cudashim.system.machine import Machine


def checkup(machine: Machine) -> dict[str, Any]:
    load_policy(machine, [])  # A bad policy stops every compile, so it is an error even where there is no CUDA.
    doctor = _Doctor(machine)
    # Two toolkits can lead to the same advice.
    findings = list({finding.summary: _given_the_hook(machine, finding) for finding in doctor.examine()}.values())
    host = doctor.nvcc_host
    return {
        "status": "problems" if any(finding.fixer != NOBODY for finding in findings) else "ok",
        "toolkits": [
            {
                "root": entry.root,
                "version": dotted(entry.toolkit.version) if entry.toolkit else None,
                "cccl": dotted(entry.toolkit.cccl_version) if entry.toolkit and entry.toolkit.cccl_version else None,
                "nvcc": entry.nvcc or None,
                "found_by": entry.found_by,
                "active": entry is doctor.active,
            }
            for entry in doctor.installations
        ],
        "compilers": [
            {
                "path": path,
                "family": (facts := host_facts(machine, path, "c++", [])).driver.name,
                "version": dotted(facts.version),
                "found_by": found_by,
                "under_nvcc": "nvcc" in found_by,
            }
            for path, found_by in _with_nvcc_host(machine, doctor.compilers, host).items()
        ],
        "environments": active_environments(machine),
        "shadows": [shadow.as_json() for shadow in doctor.shadows],
        "findings": [finding.as_json() for finding in findings],
    }


def _given_the_hook(machine: Machine, finding: Finding) -> Finding:
    if finding.fixer != CUDASHIM or not is_hooked(machine):
        return finding
    advice = "This shell's hook already covers this. `cudashim audit` finds what was built without it."
    return finding._replace(advice=advice, remedy=[], fixer=NOBODY)


def _with_nvcc_host(machine: Machine, compilers: dict[str, list[str]], host: str) -> dict[str, list[str]]:
    """nvcc runs `gcc`, which is listed as the `g++` beside it."""
    if not host:
        return compilers
    folder, name = os.path.split(host)
    twins = {machine.identity(host), machine.identity(f"{folder}/{name.replace('gcc', 'g++')}")}
    listed = next((path for path in compilers if machine.identity(path) in twins), host)
    return {**compilers, listed: ["nvcc", *compilers.get(listed, [])]}


class _Doctor:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.installations = installations(machine)
        self.compilers = host_compilers(machine)
        self.active = next(iter(self.installations), None)
        self.nvcc_host = ""
        self.shadows: list[Shadow] = []

    def examine(self) -> Iterator[Finding]:
        yield from self._dangling_roots()
        yield from missing_compilers(self._machine, has_cuda=self.active is not None)
        for entry in self.installations:
            if entry is self.active or entry.named:
                yield from self._examine(entry)
            elif IN_WHEEL in entry.found_by:
                yield from mismatched_parts.check(nvcc_trial(self._machine, entry))
        yield from self._clangs()
        yield from self._precompiled_headers()

    def _trial(self, entry: Installation, first: Sequence[str] = ()) -> Compile | None:
        if entry.nvcc:
            return nvcc_trial(self._machine, entry, first)
        compiler = next(iter(self.compilers), None)
        return host_trial(self._machine, compiler, entry.toolkit, first) if compiler and entry.toolkit else None

    def _examine(self, entry: Installation) -> Iterator[Finding]:
        trial = self._trial(entry)
        if trial is None:
            return
        findings = list(findings_for(trial))
        yield from findings
        if entry.nvcc and not (trial.nvcc and trial.nvcc.version):
            yield self._broken_nvcc(trial)
        elif entry.nvcc:
            yield from refused_flags(self._machine, trial.draft.compiler)
        if entry is not self.active:
            return
        self.nvcc_host = trial.nvcc.host_compiler if trial.nvcc else ""
        for fix in (fix for fix in trial.draft.fixes if fix["rule"] == "real-nvcc"):
            summary = f"{fix['detail']}."
            yield Finding("linked-nvcc", summary, "cudashim calls the real one:", [HOOK_THE_SHELL], CUDASHIM)
        self.shadows = shadows_in(trial)
        yield from as_findings(trial, self.shadows)
        yield from self._wheels(entry)
        yield from self._absent_libraries(trial)

    def _broken_nvcc(self, trial: Compile) -> Finding:
        nvcc = trial.draft.compiler
        summary = f"{nvcc} cannot start a compile. Most often its host compiler is missing, or a flag is wrong."
        return Finding("broken-nvcc", summary, "It says why here:", [f"{quoted(nvcc)} $CUDAFLAGS -E -x cu /dev/null"])

    def _wheels(self, entry: Installation) -> Iterator[Finding]:
        """Few builds search a wheel's headers, so only another major release is worth an alarm."""
        known = {shadow.directory for shadow in self.shadows}
        folders = [
            f"{folder}/include"
            for folder in nvidia_folders(self._machine, active_sites(self._machine))
            if folder != entry.root
        ]
        trial = self._trial(entry, folders) if folders else None
        if trial is None:
            return
        shadows = [
            shadow._replace(fixer=NOBODY) if _major(shadow.release) in ("", _major(shadow.toolkit_release)) else shadow
            for shadow in shadows_in(trial)
            if shadow.directory not in known and shadow.release != shadow.toolkit_release
        ]
        self.shadows += shadows
        yield from as_findings(trial, shadows)

    def _absent_libraries(self, trial: Compile) -> Iterator[Finding]:
        toolkit = trial.draft.toolkit
        absent = [part for part in LIBRARIES if not trial.holder(part.headers[0])]
        if toolkit and absent:
            names = ", ".join(f"{part.headers[0]} ({part.conda}, {part.wheel(toolkit.version)})" for part in absent)
            yield Finding(
                "optional-headers",
                f"Not installed, with their conda and pip packages: {names}.",
                "If a build needs them, as PyTorch's CUDA headers need cuBLAS, cuSOLVER and cuSPARSE:",
                [install_command(self._machine, toolkit.root, toolkit.version, absent)],
                NOBODY,
            )

    def _clangs(self) -> Iterator[Finding]:
        if not (self.active and self.active.toolkit):
            return
        machine = self._machine
        for path, found_by in self.compilers.items():
            if host_facts(machine, path, "c++", []).driver.name != "clang":
                continue
            trial = clang_trial(machine, path, self.active.toolkit)
            if "$CUDACXX" in found_by:
                yield from findings_for(trial)
                continue
            # A distribution's clang beside a working nvcc may never be asked to compile CUDA.
            chosen = "$CXX" in found_by or (
                "clang++" in found_by and not (self.active.nvcc and path.startswith("/usr/bin/"))
            )
            yield from (
                finding if chosen else finding._replace(fixer=NOBODY) for finding in clang_wrappers.check(trial)
            )

    def _dangling_roots(self) -> Iterator[Finding]:
        machine = self._machine
        for name in ROOT_VARIABLES:
            root = machine.getenv(name)
            if root and not toolkit_at(machine, root) and not machine.is_program(f"{root}/bin/nvcc"):
                summary = f"{name}={root} is not a CUDA toolkit: it has neither bin/nvcc nor cuda_runtime.h."
                remedy = f"export {name}={quoted(self.active.root)}" if self.active else f"unset {name}"
                yield Finding("no-such-toolkit", summary, "Builds that trust it will not find CUDA:", [remedy])

    def _precompiled_headers(self) -> Iterator[Finding]:
        for tree in nearby_trees(self._machine):
            try:
                stray = audit(self._machine, tree).stray if tree.precompiled else []
            except (CudashimError, OSError):  # `audit` is the place to hear of a damaged build tree.
                continue
            for entry in stray:
                if entry.output in tree.precompiled:
                    origin, header = next(iter(entry.strays.items()))
                    yield stale_precompiled(entry.output, header, origin.release, self._machine.cwd)


def _major(release: str) -> str:
    return release.partition(".")[0]
