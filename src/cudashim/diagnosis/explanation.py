"""All that `explain` says about one command, as the data of its --json."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudashim.cuda.versions import dotted
from cudashim.diagnosis.checks.compile import planned
from cudashim.diagnosis.checks.every import findings_for
from cudashim.diagnosis.components import release_of
from cudashim.diagnosis.contests import contests
from cudashim.diagnosis.packages import owner_of
from cudashim.launch.plans import apply
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.contests import Copy
    from cudashim.plan.order import Directory


def explain(machine: Machine, words: list[str], header: str | None) -> dict[str, Any]:
    compile = planned(machine, words)
    plan = compile.draft.plan()
    _, command, environ = apply(plan, words, machine.environ)
    if machine.switched_on("CUDASHIM_DISABLE"):  # The search order that is left alone is still worth showing.
        compile = planned(machine.having(CUDASHIM_DISABLE=""), words)
        compile.draft.after, compile.draft.fixes = compile.draft.before, []
    draft, toolkit = compile.draft, compile.draft.toolkit
    return {
        "directory": machine.cwd,
        "argv": words,
        "command": command,
        "unset": sorted(machine.environ.keys() - environ.keys()),
        "set": {name: value for name, value in environ.items() if machine.environ.get(name) != value},
        "compiler": plan["compiler"],
        "toolkit": {"root": toolkit.root, "version": dotted(toolkit.version)} if toolkit else None,
        "policy": draft.policy.files if draft.given else [],
        "stood_aside": plan["aside"] and plan["aside"][1],
        "before": [directory.path for directory in draft.before],
        "after": [directory.path for directory in draft.after],
        "before_details": [_details(compile, directory, moved=False) for directory in draft.before],
        "after_details": [_details(compile, directory, moved=True) for directory in draft.after],
        "fixes": plan["fixes"],
        "views": [view["path"] for view in plan["views"]],
        "contested": [
            {
                "name": contest.name,
                "changed": contest.changed,
                "before": contest.before and _copy(contest.before),
                "winner": _copy(contest.winner),
                "losers": list(map(_copy, contest.losers)),
            }
            for contest in contests(machine, draft)
        ],
        "header": _trace(compile, header) if header else None,
        "warnings": plan["warnings"],
        "findings": [finding.as_json() for finding in findings_for(compile)],
    }


def _details(compile: Compile, directory: Directory, moved: bool) -> dict[str, Any]:
    identity = compile.machine.identity
    fixes = [fix for fix in compile.draft.fixes if moved and fix["path"] and fix["action"] != "link"]
    fixes = [fix for fix in fixes if directory.identity in (fix["path"], identity(fix["path"]))]
    return {
        "path": directory.path,
        "groups": directory.groups,
        "origin": directory.mention.origin,
        "system": directory.mention.system,
        "rules": list(dict.fromkeys(fix["rule"] for fix in fixes)),
    }


def _copy(copy: Copy) -> dict[str, str | None]:
    return {"directory": copy.directory.path, "release": copy.release or None}


def _trace(compile: Compile, header: str) -> dict[str, Any]:
    machine = compile.machine

    def copies(order: list[Directory]) -> list[dict[str, str | None]]:
        found = []
        for directory in order:
            if directory.has(machine, header):
                path = f"{directory.source(machine)}/{header}"
                is_cuda = header.partition("/")[0] in directory.cuda_names
                owner = owner_of(machine, path)
                found.append(
                    {
                        "directory": directory.path,
                        "real_path": machine.real(path),
                        "release": (is_cuda and release_of(machine, directory.shows, header)) or None,
                        "package": str(owner) if owner else None,
                    }
                )
        return found

    return {"name": header, "before": copies(compile.draft.before), "after": copies(compile.draft.after)}
