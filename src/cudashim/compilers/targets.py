"""Which GPU architectures a command asks for, and how each compiler spells another list."""

from __future__ import annotations

import os

from cudashim.compilers.facts import host_facts
from cudashim.compilers.gpu_names import gencode_targets, listed, number, shorthand_targets, virtual_for
from cudashim.compilers.lookup import beside_its_profile
from cudashim.compilers.options import texts_of
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Command
    from cudashim.compilers.gpu_names import Target
    from cudashim.compilers.options import Role
    from cudashim.system.machine import Machine

_IMAGE_PREFIXES = {"elf": "sm", "ptx": "compute", "nvvm": "lto"}


class Request:
    """The architectures that a command asks for."""

    def __init__(self, machine: Machine, compiler: str, command: Command) -> None:
        self.machine = machine
        self.compiler = compiler
        self.command = command
        self.probe_words = texts_of(command.probe_options)
        self.is_explicit = bool(self.values("arch") or self.values("gencode"))
        # Host compiles, and dependency steps that name no architecture, yield no device code.
        host_only = bool(command.sources) and not command.links
        self.any_will_do = command.only_preprocesses and not self.is_explicit if command.cuda_sources else host_only

    def values(self, role: Role) -> list[str]:
        return [option.value for option in self.command.architecture_options if option.role == role]

    def known(self) -> list[int]:
        """Return the architectures that the toolkit can compile for, in order; none if it cannot be asked."""
        return known_architectures(self.machine, nvcc) if (nvcc := self.nvcc()) else []

    def knows(self, name: str) -> bool:
        return number(name) in known if (known := self.known()) else True

    def targets(self) -> list[Target]:
        raise NotImplementedError

    def nvcc(self) -> str:
        """Return the nvcc of the command's toolkit; empty if there is none."""
        raise NotImplementedError

    def options_for(self, targets: list[Target]) -> list[str]:
        """Return the options that replace all of the command's architecture options."""
        raise NotImplementedError


class NvccRequest(Request):
    def targets(self) -> list[Target]:
        targets = [target for value in self.values("gencode") for target in gencode_targets(value)]
        arch = [value.strip('"') for value in self.values("arch")[-1:]]
        codes = [code for value in self.values("code") for code in listed(value)]
        if arch and codes:
            return targets + [(arch[0], code) for code in codes]
        if arch and "_" in arch[0]:
            return targets + shorthand_targets(arch[0])
        if arch or not targets:  # all, all-major, native, or the toolkit's default
            argv = [self.nvcc(), "--dryrun", "-c", "-x", "cu", os.devnull, *self.probe_words]
            images = _ask(self.machine, argv + [f"-arch={name}" for name in arch], r"kind=(\w+),sm=(\w+)")
            targets += [(f"compute_{release}", f"{_IMAGE_PREFIXES[kind]}_{release}") for kind, release in images]
        return targets

    def nvcc(self) -> str:
        return beside_its_profile(self.machine, self.compiler)

    def options_for(self, targets: list[Target]) -> list[str]:
        if not self.values("lto"):
            return [f"-gencode=arch={virtual},code={code}" for virtual, code in targets]
        machine_codes = {code for _, code in targets if code.startswith("sm_")}
        if self.command.links and len(machine_codes) == 1:
            return ["-dlto", f"-arch={machine_codes.pop()}"]
        if self.command.links:
            raise CudashimError(
                "a list of architectures needs -gencode, which nvcc refuses in a command that compiles and links with"
                " -dlto; compile with -dc and link separately"
            )
        # nvcc refuses -dlto beside -gencode, so say what it stands for: intermediate code for each, and the PTX.
        codes = [(virtual, code.replace("sm_", "lto_")) for virtual, code in targets]
        if any("_" in value for value in self.values("arch")):
            codes += [(virtual, code.replace("compute_", "lto_")) for virtual, code in codes]
        return ["-rdc=true", *(f"-gencode=arch={virtual},code={code}" for virtual, code in dict.fromkeys(codes))]


class ClangRequest(Request):
    def targets(self) -> list[Target]:
        options = [option for option in self.command.architecture_options if option.role in ("arch", "no-arch")]
        codes = [code for option in options for code in listed(option.value)]
        if "cuda" not in self.command.languages and not all(code.startswith("sm_") for code in codes):
            return []  # HIP or OpenMP offloading
        if not options or self._chooses_ptx() or self.values("no-arch") or "native" in codes:
            codes = [code for code in self._images() if code.startswith("sm_") or self._chooses_ptx()]
        return [(virtual_for(code), code) for code in dict.fromkeys(codes)]

    def nvcc(self) -> str:
        root = host_facts(self.machine, self.compiler, "cuda", self.command.probe_options).cuda_root
        return beside_its_profile(self.machine, f"{root}/bin/nvcc") if root else ""

    def options_for(self, targets: list[Target]) -> list[str]:
        named = [(kind, f"sm_{release}") for kind, _, release in (code.partition("_") for _, code in targets)]
        wanted = [f"--offload-arch={name}" for name in dict.fromkeys(name for _, name in named)]
        wanted += [f"--cuda-include-ptx={name}" for kind, name in named if kind == "compute"]
        return ["--no-cuda-include-ptx=all", *wanted] if self._chooses_ptx() else wanted

    def _chooses_ptx(self) -> bool:
        return bool(self.values("ptx") or self.values("no-ptx"))

    def _images(self) -> list[str]:
        # Whether PTX is the default depends on the release and its driver.
        driver = [word.text for word in self.command.words if word.text.endswith("-offload-new-driver")]
        words = self.probe_words + driver + texts_of(self.command.architecture_options)
        argv = [self.compiler, "-###", "-c", "-nocudainc", "-nocudalib", *words, "-x", "cuda", os.devnull]
        # PTX shows in fatbinary's options, which older releases spell with "profile".
        found = _ask(self.machine, argv, r'("-target-cpu" "sm_|profile=compute_|kind=ptx,sm=)(\w+)')
        return [f"{'sm' if 'cpu' in kind else 'compute'}_{release}" for kind, release in found]


def known_architectures(machine: Machine, nvcc: str) -> list[int]:
    """Return the numbers of the architectures that an nvcc compiles for, in order."""
    return sorted({int(digits) for _, digits in _ask(machine, [nvcc, "--list-gpu-arch"], r"(compute)_(\d+)")})


def _ask(machine: Machine, argv: list[str], pattern: str) -> list[tuple[str, str]]:
    def ask_compiler(inner: Machine) -> list[tuple[str, str]]:
        import re

        from cudashim.compilers.probe import ask
        from cudashim.system.cache import HOST

        status, output = ask(inner, argv)
        if status:
            inner.never_cache()
        if any(word.endswith("native") for word in argv):
            inner.getenv(HOST)
            inner.getenv("CUDA_VISIBLE_DEVICES")
        return re.findall(pattern, output)

    return machine.cached(("architectures", argv, machine.cwd if argv[0][0] != "/" else ""), ask_compiler)
