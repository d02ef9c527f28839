"""The pass that filters GPU architectures: by `--arch`, by the [[arch]] rules, and for a toolkit that dropped some."""

from __future__ import annotations

import os

from cudashim.compilers.gpu_names import number, runs_on, virtual_for
from cudashim.plan.model import fix
from cudashim.policy.globs import matches_any
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.compilers.gpu_names import Target
    from cudashim.compilers.targets import Request
    from cudashim.plan.draft import Draft
    from cudashim.policy.model import Architectures


def run(draft: Draft) -> None:
    machine, command, policy = draft.machine, draft.command, draft.policy
    wanted = machine.getenv("CUDASHIM_ARCH").split()
    repairs = "dropped-architectures" in policy.repairs
    request = draft.driver.request(machine, draft.compiler, command)
    if request is None or not (policy.architectures or (request.is_explicit and (wanted or repairs))):
        return
    draft.exact |= any(rule.globs for rule in policy.architectures)
    given = targets = request.targets()
    if wanted and targets and request.is_explicit:
        targets = _just_for(draft, request, targets, wanted)
    targets = _by_the_rules(draft, request, targets)
    if repairs and targets:
        targets = _without_dropped(draft, request, targets)
    if targets != given:
        draft.replace(command.architecture_options, request.options_for(targets))


def _just_for(draft: Draft, request: Request, targets: list[Target], gpus: list[str]) -> list[Target]:
    """Keep for each GPU, such as "86" or "90a", the code that it would run, and add its own where there is none."""
    kept: list[Target] = []
    for name in gpus:
        gpu = int(name.rstrip("af"))
        usable = [target for target in targets if runs_on(target[1], gpu) and request.knows(target[1])]
        # The driver takes machine code if any fits, and compiles PTX only otherwise.
        usable = [target for target in usable if not target[1].startswith("compute_")] or usable
        nearest = max((number(code) for _, code in usable), default=0)
        kept += [target for target in usable if number(target[1]) == nearest]
        if not usable:
            older = [known for known in request.known() if known <= gpu]
            code = f"sm_{name}" if request.knows(f"sm_{name}") or not older else f"compute_{older[-1]}"
            code = code.replace("sm_", "lto_") if all(one.startswith("lto_") for _, one in targets) else code
            kept.append((virtual_for(code), code))
            draft.warnings.append(f"--arch: added {code}, as the build asks for nothing that runs on sm_{name}")
    kept = [target for target in targets if target in kept] + [target for target in kept if target not in targets]
    if kept != targets:
        draft.fixes.append(fix("arch", "architectures", detail=f"only {', '.join(dict.fromkeys(c for _, c in kept))}"))
    return list(dict.fromkeys(kept)) if kept != targets else targets


def _by_the_rules(draft: Draft, request: Request, targets: list[Target]) -> list[Target]:
    rules = draft.policy.architectures
    per_source = {
        source: [rule for rule in rules if _covers(draft, rule, source)] for source in request.command.cuda_sources
    }
    per_source = per_source or {"this command": [rule for rule in rules if not rule.globs]}
    if request.any_will_do:
        used = [rule for rule in rules if any(rule in covering for covering in per_source.values())]
        per_source = dict.fromkeys(per_source, used)
    results = {source: _filtered(request, targets, source, covering) for source, covering in per_source.items()}
    (first, (kept, steps)), *others = results.items()
    for source, (other_kept, other_steps) in others:
        if other_kept != kept:
            rule = (steps + other_steps)[0][0]
            raise CudashimError(f"{rule} gives {first} and {source} different architectures; compile them separately")
    for rule, gone in steps:
        draft.fixes.append(fix(rule.name, "architectures", detail=f"dropped {', '.join(gone)}"))
        if rule.drop_unknown and (unknown := [name for name in gone if not request.knows(name)]):
            draft.warnings.append(f"dropped {', '.join(unknown)}, which this toolkit does not know")
    return kept


def _without_dropped(draft: Draft, request: Request, targets: list[Target]) -> list[Target]:
    """Drop what the toolkit does not know, unless nothing would be left or one of this machine's GPUs needs it.

    Without a GPU, the build may be meant for just those that are newer than the toolkit, so they stay.
    """
    known = request.known()
    if _keeping(targets, request.knows) == targets:
        return targets
    from cudashim.cuda.gpus import gpus

    present = gpus(draft.machine)
    kept = _keeping(targets, lambda name: request.knows(name) or (number(name) > known[-1] and not present))
    if kept == targets or not kept:
        return targets
    for gpu in present:
        if any(runs_on(code, gpu) for _, code in targets) and not any(runs_on(code, gpu) for _, code in kept):
            return targets
    gone = _gone(targets, kept)
    verb = "does not compile" if max(map(number, gone)) > known[-1] else "no longer compiles"
    detail = f"dropped {', '.join(gone)}, which this toolkit {verb} for"
    draft.fixes.append(fix("dropped-architectures", "architectures", detail=detail))
    return kept


def _covers(draft: Draft, rule: Architectures, source: str) -> bool:
    machine = draft.machine
    return not rule.globs or matches_any(rule.globs, [os.path.normpath(machine.absolute(source)), machine.real(source)])


def _filtered(
    request: Request, targets: list[Target], source: str, rules: list[Architectures]
) -> tuple[list[Target], list[tuple[Architectures, list[str]]]]:
    """Return what the rules leave of a source's targets, and what each rule dropped."""
    steps = []
    for rule in rules:

        def allowed(name: str, rule: Architectures = rule) -> bool:
            return rule.minimum <= number(name) <= rule.maximum and (not rule.drop_unknown or request.knows(name))

        kept = _keeping(targets, allowed)
        if kept == targets:
            continue
        gone = _gone(targets, kept)
        if not kept and request.any_will_do:
            kept = _lowest(request, rules)
        if not kept:
            raise CudashimError(f"{rule} leaves {source} no architecture: the build asks for {', '.join(gone)}")
        if rule.globs and request.command.relocatable and not request.any_will_do:
            raise CudashimError(
                f"{rule} would drop {', '.join(gone)} from {source} alone, which is relocatable device code: the"
                " device link only warns, and the program fails when it runs. Build this file without -rdc, or"
                ' limit the whole build with a rule that has no "files"'
            )
        steps.append((rule, gone))
        targets = kept
    return targets, steps


def _gone(targets: list[Target], kept: list[Target]) -> list[str]:
    gone = [code for _, code in targets if code not in {code for _, code in kept}]
    return list(dict.fromkeys(gone or [virtual for virtual, _ in set(targets) - set(kept)]))


def _lowest(request: Request, rules: list[Architectures]) -> list[Target]:
    floor, ceiling = max(rule.minimum for rule in rules), min(rule.maximum for rule in rules)
    return [(f"compute_{value}", f"sm_{value}") for value in request.known() or [floor] if floor <= value <= ceiling][
        :1
    ]


def _keeping(targets: list[Target], allowed: Callable[[str], bool]) -> list[Target]:
    # The virtual architecture is what __CUDA_ARCH__ says, so it has to be allowed too.
    kept = [(virtual if allowed(virtual) else virtual_for(code), code) for virtual, code in targets if allowed(code)]
    if kept and any(map(_runs_on_newer_gpus, targets)) and not any(map(_runs_on_newer_gpus, kept)):
        newest = f"compute_{max(number(virtual) for virtual, _ in kept)}"
        kept.append((newest, newest))
    return list(dict.fromkeys(kept)) if kept != targets else targets


def _runs_on_newer_gpus(target: Target) -> bool:
    """PTX does, unless it is for one chip or family (90a, 100f)."""
    return target[1].startswith("compute_") and target[1][-1].isdecimal()
