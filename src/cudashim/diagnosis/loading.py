"""Whether a Python can load what a compiler builds. The dynamic loader is asked, and none of that code runs."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.compilers.facts import host_facts
from cudashim.compilers.links import link_of
from cudashim.compilers.probe import ask
from cudashim.cuda.libstdcxx import linked_by, loaded_by, newest_gcc_served, symbol_versions
from cudashim.cuda.names import DRIVER_LIBRARIES, is_cuda_library, library_name
from cudashim.cuda.wheels import nvidia_folders
from cudashim.diagnosis import string_abi
from cudashim.diagnosis.finding import Finding, needs_toolchain
from cudashim.diagnosis.pasting import in_words, listed_last
from cudashim.diagnosis.switching import switching_to, usable_compilers
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.compilers.facts import HostFacts
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.shell.survey import Shell

TOO_NEW = "libstdcxx-too-new"
# These are imported before most extensions, and the libstdc++ that they load is then the only one.
_LOADED_FIRST = ("torch", "numpy")
_NO_VERSION = re.compile(r"^.*?: (/.*): version `([^']+)' not found", re.M)
_NO_LIBRARY = re.compile(r"^\t(\S+) => not found", re.M)


def check_compiler(shell: Shell) -> Iterator[Finding]:
    """Compare the libstdc++ that this shell's C++ compiler links with the one that its Python loads."""
    machine = shell.machine
    linked = shell.python and shell.cxx and linked_by(machine, shell.cxx)
    loaded = linked and shell.python and loaded_by(machine, shell.python)
    if not (linked and loaded and (lacking := symbol_versions(machine, linked) - symbol_versions(machine, loaded))):
        return
    # conda-forge's compilers link against its newest library, but use only what their own release has.
    if not _is_served(machine, host_facts(machine, shell.cxx, "c++", []), loaded):
        newest = max(lacking, key=lambda name: (name.startswith("CXXABI"), int(name.rpartition(".")[2])))
        summary = f"{shell.python} loads {loaded}, which lacks {newest}, so it may not import what {shell.cxx} builds."
        yield _too_new(machine, summary, loaded)


def _is_served(machine: Machine, compiler: HostFacts, library: str) -> bool:
    return compiler.driver.name == "gcc" and compiler.version[:1] <= (newest_gcc_served(machine, library),)


def _too_new(machine: Machine, summary: str, loaded: str | None) -> Finding:
    """An installed compiler comes before `--toolkit`, since the build may have nothing to do with CUDA."""
    for path, facts in usable_compilers(machine) if loaded else ():
        if loaded and _is_served(machine, facts, loaded):
            return Finding(TOO_NEW, summary, "Use a compiler whose libraries it has:", switching_to(machine, path))
    return needs_toolchain(TOO_NEW, summary)


class Loader:
    """Tries out the shared libraries of one build."""

    def __init__(self, shell: Shell, python: str) -> None:
        self._shell, self._python, machine = shell, python, shell.machine
        is_first = any(machine.is_dir(f"{site}/{name}") for site in shell.sites for name in _LOADED_FIRST)
        self._first = loaded_by(machine, python) if is_first else None

    def check(self, link: Compile, library: str) -> Iterator[Finding]:
        folder, name = os.path.split(library)
        # LD_PRELOAD cannot hold every path, and the name alone leaves $ORIGIN right.
        preload = " ".join([*([os.path.basename(self._first)] if self._first else []), f"./{name}"])
        there = Machine(self._shell.machine.environ, folder)
        said = ask(there, [self._python, "-IS", "-c", ""], {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": preload})[1]
        if found := _NO_VERSION.search(said):
            summary = (
                f"{name} needs {found[2]}, as {link.draft.compiler} built it, but {self._shell.python} loads"
                f" {os.path.normpath(found[1])}, which lacks that."
            )
            yield _too_new(self._shell.machine, summary, loaded_by(self._shell.machine, self._python))
        yield from self._absent(link, name, _NO_LIBRARY.findall(said))
        yield from string_abi.check(link, string_abi.symbols(link.machine, library, "undefined"))

    def _absent(self, link: Compile, name: str, absent: list[str]) -> Iterator[Finding]:
        """Only a CUDA library counts: the package may bring any other, and PyTorch loads those of its wheels."""

        machine, shell = link.machine, self._shell
        wheels = [f"{folder}/lib" for folder in nvidia_folders(machine, shell.sites)] if shell.torch else []
        absent = [
            file
            for file in dict.fromkeys(absent)
            if is_cuda_library(library_name(file)) and library_name(file) not in DRIVER_LIBRARIES
            if not any(machine.is_file(f"{folder}/{file}") for folder in wheels)
        ]
        if not absent or any("ORIGIN" in word for word in link.words):  # That leads somewhere once it is installed.
            return
        model = link_of(machine, link.draft.compiler, link.draft.command)
        taken = [model.resolve(machine, *library) for library in model.libraries] if model else []
        paths = filter(None, [*taken, *(one.value for one in link.draft.command.inputs)])
        folders = {library_name(os.path.basename(path)): os.path.dirname(machine.real(path)) for path in paths}
        wanted = dict.fromkeys(folders[library_name(file)] for file in absent if library_name(file) in folders)
        if wanted:
            summary = f"{name} needs {in_words(absent)}, which the loader does not find."
            remedy = [listed_last("LD_LIBRARY_PATH", folder) for folder in wanted]
            yield Finding("library-not-on-path", summary, "Before you import it:", remedy)
