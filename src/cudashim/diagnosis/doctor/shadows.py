"""The directories whose CUDA headers would win over the toolkit's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from cudashim.cuda.versions import component_of, declared_version
from cudashim.diagnosis.contests import contests
from cudashim.diagnosis.finding import CUDASHIM, NOBODY, USER, Finding
from cudashim.diagnosis.packages import owner_of
from cudashim.diagnosis.pasting import quoted

if TYPE_CHECKING:
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.contests import Contest, Copy

HOOK_THE_SHELL = 'eval "$(cudashim env)"'
_PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_FLAG_VARIABLES = ("CPPFLAGS", "CXXFLAGS", "CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "INCLUDES")


class Shadow(NamedTuple):
    """The copies of one component in one directory."""

    directory: str
    names: list[str]
    release: str
    toolkit_release: str
    package: str
    # Who has to act, as for a Finding.
    fixer: str

    def as_json(self) -> dict[str, Any]:
        return {key: value or None for key, value in self._asdict().items()}


def shadows_in(compile: Compile) -> list[Shadow]:
    machine = compile.machine
    place = {directory.identity: index for index, directory in enumerate(compile.draft.before)}
    found: dict[tuple[str, str], Shadow] = {}
    for contest in contests(machine, compile.draft):
        copies = [contest.winner, *contest.losers]
        own = next((copy for copy in copies if "toolkit" in copy.directory.groups), None)
        if not (contest.is_cuda and own):
            continue
        limit = max(
            place.get(directory.identity, -1)
            for directory in compile.draft.after
            if "toolkit" in directory.groups and contest.name in directory.cuda_names
        )
        for copy in copies:
            if "toolkit" not in copy.directory.groups and (limit < 0 or place[copy.directory.identity] < limit):
                folder = machine.tidy(copy.directory.path)
                key = folder, component_of(contest.name)
                if key not in found:
                    owner = str(owner_of(machine, f"{folder}/{contest.name}") or "")
                    found[key] = Shadow(folder, [], copy.release, own.release, owner, _fixer(contest, copy, own))
                found[key].names.append(contest.name)
    # conda repeats a toolkit's CCCL in the `include` of its prefix.
    own_prefix = machine.identity(f"{compile.draft.toolkit.root}/include") if compile.draft.toolkit else None
    return [
        shadow
        for shadow in found.values()
        if shadow.release != shadow.toolkit_release or machine.identity(shadow.directory) != own_prefix
    ]


def as_findings(compile: Compile, shadows: list[Shadow]) -> list[Finding]:
    folders: dict[tuple[str, str], list[Shadow]] = {}
    for shadow in shadows:
        if shadow.fixer != NOBODY:
            folders.setdefault((shadow.directory, shadow.fixer), []).append(shadow)
    return [_finding(compile, folder, fixer, group) for (folder, fixer), group in folders.items()]


def _fixer(contest: Contest, copy: Copy, own: Copy) -> str:
    if "vendored" in copy.directory.groups or (copy.release and copy.release == own.release):
        return NOBODY
    copies = [contest.winner, *contest.losers]
    return CUDASHIM if copies.index(own) < copies.index(copy) else USER


def _finding(compile: Compile, folder: str, fixer: str, shadows: list[Shadow]) -> Finding:
    machine = compile.machine
    held = ", ".join(shadow.release or shadow.names[0] for shadow in shadows)
    summary = f"{folder} has {held}, which a build that searches it takes in place of the toolkit's."
    versions = [declared_version(machine, folder, name) for name in ("cub", "thrust")]
    if all(versions) and versions[0] != versions[1]:
        summary += " Its CUB and Thrust are also from different releases."
    if fixer == CUDASHIM:
        advice = (
            "Put `cudashim run --` in front of the build, or hook this shell as below. `cudashim audit` finds"
            " the objects and precompiled headers that were built before."
        )
        return Finding("shadowed-headers", summary, advice, [HOOK_THE_SHELL], CUDASHIM)
    remedy = []
    for name in _PATH_VARIABLES:
        entries = machine.getenv(name).split(":")
        kept = [entry for entry in entries if not entry or machine.identity(entry) != machine.identity(folder)]
        if kept != entries:
            remedy.append(f"export {name}={quoted(':'.join(kept))}")
    remedy += [f"unset {name}" for name in _FLAG_VARIABLES if folder in machine.getenv(name)]
    advice = "No rule of the policy moves it, so stop naming it:" if remedy else "No rule of the policy moves it; see:"
    return Finding("shadowed-headers", summary, advice, remedy or ["cudashim config"])
