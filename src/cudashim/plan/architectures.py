"""Filtering a command's GPU architectures by the [[arch]] rules."""

from __future__ import annotations

import os

from cudashim.errors import CudashimError
from cudashim.parse.architectures import gencode_targets, listed, number, shorthand_targets, virtual_for
from cudashim.parse.options import texts_of
from cudashim.plan.edits import Splice
from cudashim.plan.model import Fix
from cudashim.policy.globs import matches_any
from cudashim.toolchain.architectures import clang_images, nvcc_images
from cudashim.toolchain.facts import host_facts
from cudashim.toolchain.lookup import beside_its_profile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.architectures import Target
    from cudashim.parse.command import Command
    from cudashim.policy.model import Architectures
    from cudashim.store.machine import Machine


class Change:
    """The options that replace all of a command's architecture options."""

    def __init__(self, options: list[str], fixes: list[Fix], warnings: list[str]) -> None:
        self.options = options
        self.fixes = fixes
        self.warnings = warnings


def filter_architectures(
    machine: Machine, compiler: str, command: Command, rules: list[Architectures]
) -> Change | None:
    if "cuda" not in command.languages and not command.architecture_options:
        return None
    per_source = {source: [rule for rule in rules if _covers(machine, rule, source)] for source in command.cuda_sources}
    per_source = per_source or {"this command": [rule for rule in rules if not rule.globs]}
    if not any(per_source.values()):
        return None
    request = (_NvccRequest if command.family == "nvcc" else _ClangRequest)(machine, compiler, command)
    if request.any_will_do:
        used = [rule for rule in rules if any(rule in covering for covering in per_source.values())]
        per_source = dict.fromkeys(per_source, used)
    results = {source: _filtered(request, source, covering) for source, covering in per_source.items()}
    (first, (targets, fixes, warnings)), *others = results.items()
    for source, (other_targets, other_fixes, _) in others:
        if other_targets != targets:
            rule = next(rule for rule in rules if rule.name == (fixes + other_fixes)[0].rule)
            raise CudashimError(f"{rule} gives {first} and {source} different architectures; compile them separately")
    return Change(request.options_for(targets), fixes, warnings) if fixes else None


def rewritten(command: Command, change: Change) -> list[str]:
    """argv with the change made. Every architecture option must stand in argv itself."""
    splice = Splice(command.argv)
    for option in command.architecture_options:
        splice.remove(option.positions)
    splice.insert(next((option.anchor for option in command.architecture_options), command.end), change.options)
    return splice.result()


def _covers(machine: Machine, rule: Architectures, source: str) -> bool:
    return not rule.globs or matches_any(rule.globs, [os.path.normpath(machine.absolute(source)), machine.real(source)])


def _filtered(request: _Request, source: str, rules: list[Architectures]) -> tuple[list[Target], list[Fix], list[str]]:
    targets = request.targets
    fixes, warnings = [], []
    for rule in rules:
        kept = _within(request, rule, targets)
        if kept == targets:
            continue
        gone = [code for _, code in targets if code not in {code for _, code in kept}]
        gone = list(dict.fromkeys(gone or [virtual for virtual, _ in set(targets) - set(kept)]))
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
        fixes.append(Fix(rule.name, "architectures", detail=f"dropped {', '.join(gone)}"))
        if rule.drop_unknown and (unknown := [name for name in gone if not request.knows(name)]):
            warnings.append(f"dropped {', '.join(unknown)}, which this toolkit does not know")
        targets = kept
    return targets, fixes, warnings


def _lowest(request: _Request, rules: list[Architectures]) -> list[Target]:
    floor, ceiling = max(rule.minimum for rule in rules), min(rule.maximum for rule in rules)
    known = sorted(map(number, request.toolkit_images(["-arch=all"]) or [f"sm_{floor}"]))
    return [(f"compute_{value}", f"sm_{value}") for value in known if floor <= value <= ceiling][:1]


def _within(request: _Request, rule: Architectures, targets: list[Target]) -> list[Target]:
    def allowed(name: str) -> bool:
        return rule.minimum <= number(name) <= rule.maximum and (not rule.drop_unknown or request.knows(name))

    # The virtual architecture is what __CUDA_ARCH__ says, so it has to be allowed too.
    kept = [(virtual if allowed(virtual) else virtual_for(code), code) for virtual, code in targets if allowed(code)]
    if kept and any(map(_runs_on_newer_gpus, targets)) and not any(map(_runs_on_newer_gpus, kept)):
        newest = f"compute_{max(number(virtual) for virtual, _ in kept)}"
        kept.append((newest, newest))
    return list(dict.fromkeys(kept)) if kept != targets else targets


def _runs_on_newer_gpus(target: Target) -> bool:
    """PTX does, unless it is for one chip or family (90a, 100f)."""
    return target[1].startswith("compute_") and target[1][-1].isdecimal()


class _Request:
    """The architectures that a command asks for."""

    def __init__(self, machine: Machine, compiler: str, command: Command) -> None:
        self.machine = machine
        self.compiler = compiler
        self.command = command
        self.probe_words = texts_of(command.probe_options)
        # Host compiles, and dependency steps that name no architecture, yield no device code.
        named = self.values("arch") or self.values("gencode")
        host_only = bool(command.sources) and not command.links
        self.any_will_do = command.only_preprocesses and not named if command.cuda_sources else host_only
        self.targets = self.read()

    def values(self, role: str) -> list[str]:
        return [option.value for option in self.command.architecture_options if option.role == role]

    def read(self) -> list[Target]:
        raise NotImplementedError

    def knows(self, name: str) -> bool:
        return self.toolkit_images([f"-arch={virtual_for(name)}"]) is not None

    def toolkit_images(self, options: list[str]) -> list[str] | None:
        raise NotImplementedError

    def options_for(self, targets: list[Target]) -> list[str]:
        raise NotImplementedError


class _NvccRequest(_Request):
    def read(self) -> list[Target]:
        targets = [target for value in self.values("gencode") for target in gencode_targets(value)]
        arch = [value.strip('"') for value in self.values("arch")[-1:]]
        codes = [code for value in self.values("code") for code in listed(value)]
        if arch and codes:
            return targets + [(arch[0], code) for code in codes]
        if arch and "_" in arch[0]:
            return targets + shorthand_targets(arch[0])
        if arch or not targets:  # all, all-major, native, or the toolkit's default
            images = self.toolkit_images([f"-arch={name}" for name in arch])
            targets += [(virtual_for(code), code) for code in images or []]
        return targets

    def options_for(self, targets: list[Target]) -> list[str]:
        lto = bool(self.values("lto"))
        if lto and self.command.links:
            raise CudashimError(
                "an [[arch]] rule needs -gencode, which nvcc refuses in a command that compiles and links with -dlto;"
                " compile with -dc and link separately"
            )
        # nvcc refuses -dlto beside -gencode, so say what it stands for.
        codes = [(virtual, code.replace("sm_", "lto_") if lto else code) for virtual, code in targets]
        return ["-rdc=true"] * lto + [f"-gencode=arch={virtual},code={code}" for virtual, code in codes]

    def toolkit_images(self, options: list[str]) -> list[str] | None:
        return nvcc_images(self.machine, beside_its_profile(self.machine, self.compiler), self.probe_words + options)


class _ClangRequest(_Request):
    def read(self) -> list[Target]:
        options = [option for option in self.command.architecture_options if option.role in ("arch", "no-arch")]
        codes = [code for option in options for code in listed(option.value)]
        if "cuda" not in self.command.languages and not all(code.startswith("sm_") for code in codes):
            return []  # HIP or OpenMP offloading
        if not options or self._chooses_ptx() or self.values("no-arch") or "native" in codes:
            # Whether PTX is the default depends on the release and its driver.
            driver = [word.text for word in self.command.words if word.text.endswith("-offload-new-driver")]
            words = self.probe_words + driver + texts_of(self.command.architecture_options)
            images = clang_images(self.machine, self.compiler, words)
            codes = [code for code in images if code.startswith("sm_") or self._chooses_ptx()]
        return [(virtual_for(code), code) for code in dict.fromkeys(codes)]

    def toolkit_images(self, options: list[str]) -> list[str] | None:
        root = host_facts(self.machine, self.compiler, "cuda", self.command.probe_options).cuda_root
        nvcc = beside_its_profile(self.machine, f"{root}/bin/nvcc")
        return nvcc_images(self.machine, nvcc, options) if root else []

    def options_for(self, targets: list[Target]) -> list[str]:
        flags = {"sm": "--offload-arch", "compute": "--cuda-include-ptx"}
        wanted = [f"{flags[kind]}=sm_{release}" for kind, _, release in (code.partition("_") for _, code in targets)]
        return ["--no-cuda-include-ptx=all", *wanted] if self._chooses_ptx() else wanted

    def _chooses_ptx(self) -> bool:
        return bool(self.values("ptx") or self.values("no-ptx"))
