"""All that `explain` says about one command, as the data of its --json."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.checks.every import findings_for
from cudashim.diagnosis.components import release_of
from cudashim.diagnosis.contests import contests
from cudashim.diagnosis.packages import owner_of
from cudashim.plan.model import Plan
from cudashim.store.machine import Machine
from cudashim.store.views import behind_view
from cudashim.toolchain.versions import dotted

if TYPE_CHECKING:
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.contests import Copy
    from cudashim.search.order import Directory


def explain(machine: Machine, words: list[str], header: str | None) -> dict[str, Any]:
    compile = _with_search_order(planned(machine, words), words)
    plan = compile.plan
    toolkit = plan.toolkit
    return {
        "directory": machine.cwd,
        "argv": words,
        "command": compile.invocation.wrappers + plan.argv,
        "unset": plan.unset,
        "compiler": compile.invocation.compiler,
        "toolkit": {"root": toolkit.root, "version": dotted(toolkit.version)} if toolkit else None,
        "policy": plan.policy.files if plan.policy else [],
        "stood_aside": plan.stood_aside or None,
        "before": [directory.path for directory in plan.before],
        "after": [directory.path for directory in plan.after],
        "before_details": [_details(compile, directory, moved=False) for directory in plan.before],
        "after_details": [_details(compile, directory, moved=True) for directory in plan.after],
        "fixes": [fix.as_json() for fix in plan.fixes],
        "contested": [
            {
                "name": contest.name,
                "changed": contest.changed,
                "before": contest.before and _copy(contest.before),
                "winner": _copy(contest.winner),
                "losers": list(map(_copy, contest.losers)),
            }
            for contest in contests(machine, plan)
        ],
        "header": _trace(compile, header) if header else None,
        "warnings": plan.warnings,
        "findings": [finding.as_json() for finding in findings_for(compile)],
    }


def _with_search_order(compile: Compile, words: list[str]) -> Compile:
    """Switched off, the launcher does not look at the search order. It is still worth showing."""
    machine = compile.machine
    if compile.plan.command or not machine.switched_on("CUDASHIM_DISABLE"):
        return compile
    looked = planned(Machine({**machine.environ, "CUDASHIM_DISABLE": ""}, machine.cwd, machine), words).plan
    plan = Plan(compile.plan.argv)
    plan.stood_aside = compile.plan.stood_aside
    plan.command, plan.toolchain, plan.toolkit = looked.command, looked.toolchain, looked.toolkit
    plan.before = plan.after = looked.before
    return compile._replace(plan=plan)


def _details(compile: Compile, directory: Directory, moved: bool) -> dict[str, Any]:
    identity = compile.machine.identity
    fixes = [fix for fix in compile.plan.fixes if moved and fix.path and identity(fix.path) == directory.identity]
    return {
        "path": directory.path,
        "groups": directory.groups,
        "origin": directory.mention.origin,
        "system": directory.mention.system,
        "rules": list(dict.fromkeys(fix.rule for fix in fixes)),
    }


def _copy(copy: Copy) -> dict[str, str | None]:
    return {"directory": copy.directory.path, "release": copy.release or None}


def _trace(compile: Compile, header: str) -> dict[str, Any]:
    machine = compile.machine

    def copies(order: list[Directory]) -> list[dict[str, str | None]]:
        found = []
        for directory in order:
            if machine.is_file(f"{directory.path}/{header}"):
                path = f"{behind_view(machine, directory.path)}/{header}"
                is_cuda = header.partition("/")[0] in directory.cuda_names
                owner = owner_of(machine, path)
                found.append(
                    {
                        "directory": directory.path,
                        "real_path": machine.real(path),
                        "release": (is_cuda and release_of(machine, directory.path, header)) or None,
                        "package": str(owner) if owner else None,
                    }
                )
        return found

    return {"name": header, "before": copies(compile.plan.before), "after": copies(compile.plan.after)}
