"""All that `doctor` says about a shell, as the data of its --json."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any

from cudashim.compilers.facts import host_facts
from cudashim.compilers.names import is_nvcc
from cudashim.compilers.probe import ask
from cudashim.cuda.environments import active_environments, active_sites
from cudashim.cuda.finder import IN_WHEEL
from cudashim.cuda.gpus import driver_release, gpus
from cudashim.cuda.hosts import host_compilers
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import nvidia_folders
from cudashim.diagnosis import loading
from cudashim.diagnosis.audit.auditor import audit
from cudashim.diagnosis.audit.nearby import nearby_trees
from cudashim.diagnosis.checks import clang_wrappers, mismatched_parts, missing_headers
from cudashim.diagnosis.checks.every import findings_for
from cudashim.diagnosis.checks.installing import FOR_PYTORCH, LIBRARIES, to_install
from cudashim.diagnosis.checks.stale_precompiled import stale_precompiled
from cudashim.diagnosis.doctor.proof import proof
from cudashim.diagnosis.doctor.shadows import HOOK_THE_SHELL, as_findings, shadows_in
from cudashim.diagnosis.doctor.trials import building_words, clang_trial, host_trial, nvcc_trial
from cudashim.diagnosis.finding import CUDASHIM, NOBODY, USER, Finding, needs_toolchain
from cudashim.diagnosis.pasting import counted, in_words
from cudashim.diagnosis.shell import finding_nvcc, hardware, pytorch
from cudashim.diagnosis.shell.settings import missing_compilers, refused_flags, unusable_temporary_directory
from cudashim.diagnosis.shell.survey import CMAKE, MAKE, PYTORCH, Shell
from cudashim.intercept.variables import is_hooked
from cudashim.policy.discovery import load_policy
from cudashim.system.errors import CudashimError

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from cudashim.cuda.finder import Installation
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.doctor.shadows import Shadow
    from cudashim.system.machine import Machine

_STOP_EVERY_COMPILE = (
    *("broken-nvcc", "glibc-too-new", "host-compiler-too-new", "mismatched-parts", "missing-headers"),
    *("no-such-compiler", "refused-flags", "temporary-directory"),
)
_NAMING_THE_HOST = ("NVCC_CCBIN", "CUDAHOSTCXX", "CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def checkup(machine: Machine) -> dict[str, Any]:
    load_policy(machine, [])  # A bad policy stops every compile, so it is an error even where there is no CUDA.
    doctor = _Doctor(machine)
    # Two toolkits can lead to the same advice.
    findings = list({finding.summary: _given_the_hook(machine, finding) for finding in doctor.examine()}.values())
    host, shell = doctor.nvcc_host, doctor.shell
    torch, driver = shell.torch, driver_release(machine)
    return {
        "status": "problems" if any(finding.fixer != NOBODY for finding in findings) else "ok",
        "verdict": _verdict(doctor, findings),
        "trial": doctor.trial,
        "nvcc_for": {way: shell.nvcc(way) or None for way in (MAKE, CMAKE, PYTORCH)},
        "python": shell.python,
        "pytorch": torch
        and {"version": torch.version, "cuda": dotted(torch.cuda) if torch.cuda else None, "folder": torch.folder},
        "gpus": [f"sm_{gpu}" for gpu in gpus(machine)],
        "driver": dotted(driver) if driver else None,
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


def _verdict(doctor: _Doctor, findings: list[Finding]) -> str:
    fixers = [finding.fixer for finding in findings]
    proven = doctor.trial and doctor.trial["passed"]
    if USER in fixers:
        return f"Not ready to build CUDA: {counted(fixers.count(USER), 'problem')} for you to fix."
    if CUDASHIM in fixers:
        return f"Ready to build CUDA under cudashim, which fixes {counted(fixers.count(CUDASHIM), 'problem')}."
    if proven:
        return "Ready to build CUDA. No problem found."
    return "No nvcc is installed, and nothing here needs one."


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
        self.shell = Shell(machine)
        self.installations = self.shell.installations
        self.compilers = host_compilers(machine)
        self.active = next(iter(self.installations), None)
        self.trial: dict[str, Any] | None = None
        self.nvcc_host = ""
        self.shadows: list[Shadow] = []

    def examine(self) -> list[Finding]:
        machine, active = self._machine, self.active
        with proof(machine, active) if active and active.nvcc else contextlib.nullcontext() as running:
            # Without its temporary directory, nvcc answers no question.
            faults = list(unusable_temporary_directory(machine)) if active else []
            faults = faults or list(self._toolkits())
            findings = [*self._for_builds(), *faults, *self._clangs(), *self._precompiled_headers()]
            if running:
                stopping = [one for one in findings if one.fixer == USER and one.kind in _STOP_EVERY_COMPILE]
                findings += running.findings(is_explained=bool(stopping))
                self.trial = running.as_json
        if any(finding.kind == pytorch.MISMATCH for finding in findings):
            # PyTorch's own wheels are in the right, and it is the toolkit that has to go.
            wheels = tuple(nvidia_folders(machine, self.shell.sites))
            findings = [
                one for one in findings if not (one.kind == "shadowed-headers" and one.summary.startswith(wheels))
            ]
        return findings

    def _for_builds(self) -> Iterator[Finding]:
        """Yield what stops a build before its first compile, or what it has built from loading."""
        machine, shell = self._machine, self.shell
        yield from finding_nvcc.dangling_roots(shell)
        yield from missing_compilers(machine, has_cuda=self.active is not None)
        with_torch = bool(shell.torch and shell.torch.cuda)
        nvcc = shell.nvcc(MAKE) or shell.nvcc(CMAKE)
        if not nvcc:
            is_wanted = self.active or with_torch or gpus(machine)
            yield finding_nvcc.no_nvcc(shell)._replace(fixer=USER if is_wanted else NOBODY)
        yield from finding_nvcc.cmake_takes_another(shell)
        yield from finding_nvcc.cmake_cannot_use(shell)
        yield from (one for one in pytorch.check(shell) if nvcc or one.kind != pytorch.NO_NVCC)
        yield from pytorch.no_architectures(shell)
        if is_nvcc(nvcc):
            yield from hardware.unknown_gpus(shell, nvcc)
            yield from hardware.old_driver(shell, nvcc)
        if self.active or with_torch:
            yield from loading.check_compiler(shell)

    def _toolkits(self) -> Iterator[Finding]:
        for entry in self.installations:
            if entry is self.active or entry.named:
                yield from self._examine(entry)
            elif IN_WHEEL in entry.found_by:
                yield from mismatched_parts.check(nvcc_trial(self._machine, entry))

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
            yield self._broken_nvcc(entry)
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

    def _broken_nvcc(self, entry: Installation) -> Finding:
        machine, nvcc = self._machine, entry.nvcc
        said = ask(machine, [*building_words(machine, entry), "--dryrun", "-c", "trial.cu"])[1]
        lines = [line for line in said.splitlines() if not line.startswith("#$")]
        summary = f"{nvcc} cannot start a compile: {' '.join(' '.join(lines[-2:]).split())}"
        culprits = [name for name in _NAMING_THE_HOST if machine.getenv(name)]
        if not culprits:
            return needs_toolchain("broken-nvcc", summary)
        return Finding("broken-nvcc", summary, "Correct its settings, or drop them:", [f"unset {' '.join(culprits)}"])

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
        toolkit, torch = trial.draft.toolkit, self.shell.torch
        if not toolkit:
            return
        absent = [part for part in LIBRARIES if not missing_headers.is_installed(trial, part)]
        needed = [part for part in absent if part in FOR_PYTORCH and torch and torch.cuda[:1] == toolkit.version[:1]]
        if needed:
            summary = (
                f"PyTorch's CUDA headers need {in_words([part.title for part in needed])}, which this toolkit lacks."
            )
            finding = Finding("missing-headers", summary, "Install that:", [])
            yield to_install(self._machine, finding, toolkit.root, toolkit.version, needed)
        if absent := [part for part in absent if part not in needed]:
            names = ", ".join(f"{part.headers[0]} ({part.conda}, {part.wheel(toolkit.version)})" for part in absent)
            summary = f"Not installed, with their conda and pip packages: {names}."
            note = Finding("optional-headers", summary, "If a build needs them:", [], NOBODY)
            yield to_install(self._machine, note, toolkit.root, toolkit.version, absent)._replace(fixer=NOBODY)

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
