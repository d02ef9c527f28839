"""Giving a build one toolchain: choose a toolkit, a host compiler for it, complete it, and say where they are."""

from __future__ import annotations

import os
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import compiler_in, find_compiler
from cudashim.compilers.targets import known_architectures
from cudashim.cuda.finder import Installation, downloads, installation_at, installations
from cudashim.cuda.gpus import gpus
from cudashim.cuda.parts import environment_parts
from cudashim.cuda.pytorch import named_architectures
from cudashim.cuda.toolkit import Toolkit
from cudashim.cuda.versions import dotted
from cudashim.provision import variables
from cudashim.provision.assembly import assemble, compiler_links, has_usual_layout, links_by_itself
from cudashim.provision.candidates import Candidate, judge, preference
from cudashim.provision.gpu_lists import list_for_torch
from cudashim.provision.host_choice import Host, HostChoice
from cudashim.provision.needs import Release, as_the_build_sees, needs_of
from cudashim.provision.variables import Settings
from cudashim.system.errors import CudashimError, UsageError
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.provision.downloads import Downloads
    from cudashim.provision.store import Say

# ATen/cuda/CUDAContext.h, which most extensions include, includes these.
_MATH_HEADERS = ("cublas_v2.h", "cusolverDn.h", "cusparse.h")


def release_in(text: str) -> Release:
    """Return (12,) for "12", and (12, 4) for "12.4" or "12.4.1"; () for anything else."""
    return tuple(map(int, text.split(".")[:2])) if re.fullmatch(r"\d+(\.\d+){0,2}", text, re.ASCII) else ()


class Provision:
    """The choices for one build command. `architectures` are those of `--arch`."""

    def __init__(self, machine: Machine, command: list[str], architectures: list[str], offline: bool, say: Say) -> None:
        self._machine = machine
        self._architectures = architectures
        self._offline = offline
        self._say = say
        self._needs = needs_of(machine, command, architectures)

    def settings(self, wish: str) -> Settings:
        """Return the variables that give the build the toolchain that `--toolkit` asks for."""
        chosen, passed_over = self._choose(wish)
        toolkit = chosen.toolkit
        parts, is_lean = self._parts(toolkit)
        machine, torch = self._machine, self._needs.torch
        change = passed_over or variables.disagreement(machine, toolkit, bool(torch))
        if not change and (is_lean or not links_by_itself(machine, toolkit)):
            change = "it lacked libraries"
        stays = wish == "auto" and not change
        assembles = not stays and (is_lean or not has_usual_layout(machine, toolkit))
        host, fault = self._host(toolkit, "" if assembles else toolkit.nvcc)
        root = assemble(machine, toolkit, parts, self._c_compiler(host)) if assembles else toolkit.root

        settings = self._host_settings(toolkit, host) if host else {}
        if not stays:
            path = settings.get("PATH")
            settings.update(variables.toolkit_settings(machine.having(PATH=path) if path else machine, root))
        # PyTorch loads its own libraries, which this variable would outrank.
        if assembles and not torch:
            settings["LD_LIBRARY_PATH"] = ":".join(filter(None, [machine.getenv("LD_LIBRARY_PATH"), f"{root}/lib64"]))

        self._announce(chosen, "this shell already chose it" if stays else change if wish == "auto" else "")
        if host:
            self._say(f"using {host.driver} {dotted(host.version)} at {host.cxx}, as {fault}")
        return {**settings, **self._list_for_torch(toolkit)}

    def install(self, release: Release, math: bool) -> Toolkit:
        """Download a release, and whatever else a build with it would."""
        own = (installation_at(self._machine, prefix) for prefix in downloads(self._machine))
        found = [one for one in self._judged(list(own)) if one.release[: len(release)] == release]
        toolkit = (max(found, key=lambda one: one.release) if found else self._download(release, None, "")).toolkit
        self._parts(toolkit, math)
        self._host(toolkit, "")
        return toolkit

    def _announce(self, chosen: Candidate, reason: str) -> None:
        name, met = f"CUDA {dotted(chosen.release)}", " and ".join(self._needs.met_by(chosen.unmet))
        fit = f", which fits {met}" if met else ""
        self._say(f"using {name} at {chosen.toolkit.root}{fit}" + (f"; {reason}" if reason else ""))
        if chosen.unmet.reason:
            self._say(f"warning: {name} is not a full fit: {chosen.unmet.reason}")

    def _choose(self, wish: str) -> tuple[Candidate, str]:
        """Return a toolkit, and why the shell's own was passed over, if it was."""
        release = release_in(wish)
        if wish != "auto" and not release:
            return self._at(wish), ""
        seen = as_the_build_sees(self._machine, self._needs.python)
        verdicts = [(one, judge(seen, one, self._needs)) for one in installations(seen)]
        candidates = [
            one for _, one in verdicts if isinstance(one, Candidate) and one.release[: len(release)] == release
        ]
        best = self._best(sorted(candidates, key=lambda one: preference(seen, one, self._needs)))
        faults = [
            (one.named, f"{one.root} will not do: {reason}")
            for one, verdict in verdicts
            if (reason := verdict if isinstance(verdict, str) else verdict.unmet.reason)
            if not best or one is not best.installation
        ]
        if not best or (best.unmet.reason and len(release) < 2):
            lack = f"CUDA {wish} is not installed" if release else "no CUDA toolkit is installed"
            if best and not release:
                lack = f"no installed toolkit fits ({best.toolkit.root} is {dotted(best.release)}: {best.unmet.reason})"
            elif faults and not release:
                lack = f"no installed toolkit works ({faults[0][1]})"
            # One that suits PyTorch can still build, if perhaps not for this machine.
            usable = best if best and (release or not best.unmet.torch) else None
            if not usable or (self._needs.could_be_better_met(release, usable.unmet) and not self._obstacle()):
                best = self._download(release, usable, lack)
                if best is not usable and not self._needs.torch:
                    self._say(f"`cudashim toolkit install {dotted(best.release)} --math` adds cuBLAS and its kin")
        assert best
        return best, next((fault for named, fault in faults if named), "")

    def _best(self, ordered: list[Candidate]) -> Candidate | None:
        """Return the first toolkit, unless it lacks a host compiler and another that fits as well has one."""

        def has_host(candidate: Candidate) -> bool:
            choice = HostChoice(self._machine, candidate.toolkit, self._needs)
            return not choice.fault_of_shell("") or choice.best() is not None

        peers = [one for one in ordered if one.unmet.rank == ordered[0].unmet.rank]
        # The shell's own is worth the download of a compiler.
        if len(peers) < 2 or (peers[0].standing and not self._obstacle()):
            return next(iter(peers), None)
        return next(filter(has_host, peers), peers[0])

    def _at(self, path: str) -> Candidate:
        if not path or not self._machine.identity(path):
            raise UsageError(f'--toolkit: "{path}" is not auto, a release such as 12.8, or a path that exists')
        verdict = judge(self._machine, installation_at(self._machine, path), self._needs)
        if isinstance(verdict, str):
            raise UsageError(f"--toolkit: {path} is not a whole CUDA toolkit: {verdict}")
        return verdict

    def _judged(self, found: list[Installation]) -> list[Candidate]:
        verdicts = (judge(self._machine, one, self._needs) for one in found)
        return [verdict for verdict in verdicts if isinstance(verdict, Candidate)]

    def _download(self, release: Release, installed: Candidate | None, lack: str) -> Candidate:
        """Download the best toolkit of a release, or of any, unless none would fit better than the installed one."""
        needs, source = self._needs, self._downloads(lack or f"CUDA {dotted(release)} has not been downloaded")
        try:
            offered = source.releases()
        except CudashimError as error:
            if not installed:
                raise
            self._say(f"warning: {error}")
            return installed
        wanted = release or (needs.torch.cuda[:1] if needs.torch else ())
        unmet = {one: needs.expected_of(one) for one in offered if one[: len(wanted)] == wanted}
        best = min(unmet, key=lambda one: (unmet[one].rank, needs.distance(one)), default=None)
        if installed and (not best or installed.unmet.rank <= unmet[best].rank):
            return installed
        if not best:
            others = f"; it has {', '.join(map(dotted, reversed(offered)))}" * bool(offered)
            raise CudashimError(f"{lack}, and " * bool(lack) + f"conda-forge has no nvcc {dotted(wanted)}{others}")
        prefix = source.toolkit(best)
        self._look_again()
        verdict = judge(self._machine, installation_at(self._machine, prefix), needs)
        if isinstance(verdict, str):
            raise CudashimError(f"{prefix} will not do: {verdict}; `cudashim toolkit remove {dotted(best)}` deletes it")
        return verdict

    def _host(self, toolkit: Toolkit, nvcc: str) -> tuple[Host | None, str]:
        """Return a compiler to take the place of the shell's, and why; None if the shell's will do."""
        choice = HostChoice(self._machine, toolkit, self._needs)
        fault = choice.fault_of_shell(nvcc)
        host = choice.best() if fault else None
        if not fault or host:
            return host, fault
        fitting = choice.gcc_range()
        if (self._obstacle() or not fitting) and (host := choice.best(loadable=False)):
            self._say(f"warning: {host.cxx} needs a newer libstdc++ than Python loads, so the import may fail")
            return host, fault
        if not fitting:
            raise CudashimError(f"{fault}, and no gcc suits CUDA {dotted(toolkit.version)} and this Python together")
        prefix = self._downloads(f"{fault}, and no gcc from {fitting.start} to {fitting[-1]} is installed").gcc(fitting)
        self._look_again()
        if not (host := HostChoice(self._machine, toolkit, self._needs).best()):
            raise CudashimError(f"{fault}, and the gcc in {prefix} does not work here")
        return host, fault

    def _host_settings(self, toolkit: Toolkit, host: Host) -> Settings:
        machine = self._machine
        first = [compiler_links(machine, host.cc, host.cxx)] if host.driver == "gcc" else []
        # A machine without a compiler has no `ar` or `ld` either.
        last = [f"{prefix}/bin" for prefix in downloads(machine) if host.cxx.startswith(f"{prefix}/")]
        path = variables.path_with(machine, first, last)
        # Outside PyTorch, a compiler such as mpicxx need not be nvcc's. It may follow the new PATH.
        judged = HostChoice(machine.having(PATH=path), toolkit, self._needs)
        named = [] if self._needs.torch else filter(machine.getenv, ("CC", "CXX"))
        kept = [name for name in named if not judged.fault_of(name)]
        return {**variables.host_settings(machine, host, kept), "PATH": path}

    def _parts(self, toolkit: Toolkit, math: bool = False) -> tuple[list[str], bool]:
        """Return where more libraries for a toolkit are, and whether the build needs some from there."""
        machine, torch = self._machine, self._needs.torch
        own = [path for path in downloads(machine) if os.path.basename(path).startswith(f"math-{toolkit.version[0]}.")]
        own.sort(key=lambda path: not path.endswith(dotted(toolkit.version)))
        fetched = [f"{path}/targets/{name}" for path in own[:1] for name in sorted(machine.names(f"{path}/targets"))]
        parts = environment_parts(as_the_build_sees(machine, self._needs.python), toolkit) + fetched

        def has_math(folders: list[str]) -> bool:
            return all(any(machine.is_file(f"{folder}/{name}") for folder in folders) for name in _MATH_HEADERS)

        for_torch = (
            torch and torch.cuda[0] == toolkit.version[0] and machine.is_dir(f"{torch.folder}/include/ATen/cuda")
        )
        if not (math or for_torch) or has_math(toolkit.includes):
            return parts, False
        if own or (not math and has_math([*toolkit.includes, *(f"{part}/include" for part in parts)])):
            return parts, True
        lack = "cuBLAS, cuSOLVER or cuSPARSE is not installed"
        if not math and self._obstacle():
            self._say(f"warning: {lack}, which some of PyTorch's headers need, and {self._obstacle()}")
            return parts, False
        self._downloads(lack).math_libraries(toolkit.version)
        self._look_again()
        return self._parts(toolkit, math)

    def _list_for_torch(self, toolkit: Toolkit) -> Settings:
        """PyTorch asks the GPUs what to compile for, and fails if it sees none or nvcc does not know them."""
        machine, torch, driver = self._machine, self._needs.torch, self._needs.driver
        if not torch or machine.getenv("TORCH_CUDA_ARCH_LIST") not in ("", "native"):
            return {}
        known, present = known_architectures(machine, toolkit.nvcc), gpus(machine)
        hidden = machine.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or (driver and driver[0] < torch.cuda[0])
        if present and not hidden and not self._architectures and set(present) <= set(known):
            return {}
        named = named_architectures(machine, torch)
        possible = [number for number in known if number in named or not named]
        names = self._architectures or list(map(str, present))
        value = list_for_torch(names, possible)
        if not names:
            self._say(f'there is no GPU, so TORCH_CUDA_ARCH_LIST is "{value}"; --arch builds for fewer')
        return {"TORCH_CUDA_ARCH_LIST": value}

    def _c_compiler(self, host: Host | None) -> str:
        found = find_compiler(self._machine, "gcc")
        return host.cc if host else found.path if found else compiler_in(self._machine, "CC") or "cc"

    def _obstacle(self) -> str:
        """Return why nothing can be downloaded; empty if it can."""
        if self._offline:
            return "--offline forbids a download"
        return "" if all(map(find_spec, ("rattler", "yaml"))) else "to download, install cudashim[download]"

    def _downloads(self, lack: str) -> Downloads:
        if obstacle := self._obstacle():
            raise CudashimError(f"{lack}, and {obstacle}")
        from cudashim.provision.downloads import Downloads

        return Downloads(self._machine, self._say)

    def _look_again(self) -> None:
        """A Machine remembers what it saw, which a download has changed."""
        self._machine = Machine(self._machine.environ, self._machine.cwd)
