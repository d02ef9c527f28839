"""Errors of a link for which the machine is to blame."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.compilers.links import link_of
from cudashim.cuda.ambient import ambient_toolkit
from cudashim.cuda.names import is_cuda_library, library_name
from cudashim.cuda.parts import environment_parts
from cudashim.cuda.versions import dotted
from cudashim.diagnosis import string_abi
from cudashim.diagnosis.checks.installing import DRIVER_STUB, NVTX, part_with_library, to_install
from cudashim.diagnosis.failure.old_compiler import too_old
from cudashim.diagnosis.failure.outside_headers import SEPARATE, separate_library, shown_to_linker, unnamed_toolkit
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import command_line, in_words, quoted, short_path
from cudashim.plan.libraries.files import compiled_by, library_in
from cudashim.plan.libraries.toolkit_choice import Choice

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_NOT_FOUND = re.compile(r"(?:cannot find|unable to find library) -l:?([\w.+-]*\w)")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([^'\n]+)")
_NEWER_RUNTIME = re.compile(
    r"^(?:\S*ld\S*: )?(\S+): undefined reference to `[^']*@((?:GLIBCXX|CXXABI|GLIBC)_[\d.]+)'", re.M
)
_REFUSED_OBJECT = re.compile(r"Input file '(.+\.o)' (?:newer than toolkit|ABI version|size does not match target)")
_UNDEFINED_IN_CUDA = re.compile(r"undefined (?:reference to [`']|symbol: )_*cuda")
_MAX_OBJECTS = 200


def check(compile: Compile, said: str) -> Iterator[Finding]:
    if not compile.draft.command.links:
        return
    if names := [library_name(name) for name in dict.fromkeys(_NOT_FOUND.findall(said))]:
        yield from _absent(compile, names)
    elif found := _NEWER_RUNTIME.search(said):
        summary = f"{found[1]} needs {found[2]}, which is newer than the libraries that {compile.draft.compiler} links."
        yield too_old(compile, summary)
    elif found := _REFUSED_OBJECT.search(said):
        # Relocatable code is compressed, so only nvlink can tell whose it is, and it stops at the first.
        with_kernels = [path for path in _objects(compile) if b"__nv_relfatbin" in compile.machine.read(path)]
        summary = f"{found[1]} was compiled by another release of CUDA than {compile.draft.compiler}, which links it."
        yield _recompiling(compile, summary, with_kernels or [found[1]])
    elif _UNDEFINED_IN_CUDA.search(said):
        yield from _old_objects(compile)
    else:
        yield from string_abi.check(compile, set(_UNDEFINED.findall(said)))


def _absent(compile: Compile, names: list[str]) -> Iterator[Finding]:
    machine, draft = compile
    link = link_of(machine, draft.compiler, draft.command)
    if link is None:
        return
    # Some linkers stop at the first.
    names = [
        *dict.fromkeys([*names, *(name for name, static in link.libraries if not link.resolve(machine, name, static))])
    ]
    choice = Choice(draft, link, [])
    toolkit = choice.toolkit or ambient_toolkit(machine)
    yield from (separate_library(compile, name, f"-l{name}") for name in names if name in SEPARATE)
    if "nvToolsExt" in names and toolkit and toolkit.version >= (12, 9):
        summary = "The build links libnvToolsExt, which from CUDA 12.9 on is called libnvtx3interop."
        folders = [*toolkit.libraries, *(f"{part}/lib" for part in environment_parts(machine, toolkit))]
        if renamed := library_in(machine, folders, "nvtx3interop", False):
            remedy = shown_to_linker(machine, quoted(renamed[1]), "nvToolsExt")
            yield Finding("renamed-library", summary, "Give it the old name too:", remedy)
        else:
            finding = Finding("renamed-library", summary, "Install NVTX, which is missing too:", [])
            yield to_install(machine, finding, toolkit.root, toolkit.version, [NVTX])
    wanted = [name for name in names if is_cuda_library(name)]
    absent = [name for name in wanted if not (toolkit and library_in(machine, toolkit.libraries, name, False))]
    if wanted and not choice.is_named:
        yield unnamed_toolkit(compile, in_words([f"-l{name}" for name in wanted]))
    parts = {name: DRIVER_STUB if name == "cuda" else part_with_library(name) for name in absent}
    missing = [*dict.fromkeys(filter(None, parts.values()))]
    if toolkit and missing:
        flags = in_words([f"-l{name}" for name, part in parts.items() if part])
        summary = f"The link needs {flags}, which CUDA {dotted(toolkit.version)} in {toolkit.root} lacks."
        finding = Finding("missing-libraries", summary, f"Install {in_words([part.title for part in missing])}:", [])
        yield to_install(machine, finding, toolkit.root, toolkit.version, missing)


def _old_objects(compile: Compile) -> Iterator[Finding]:
    """Find the objects that another release of nvcc compiled before the toolkit was changed."""
    machine, draft = compile
    link = link_of(machine, draft.compiler, draft.command)
    nvcc_links = draft.command.driver.has_host_compiler
    toolkit = ambient_toolkit(machine) if not (link and nvcc_links) else Choice(draft, link, []).toolkit
    releases = {machine.tidy(path): compiled_by(machine, path) for path in _objects(compile)}
    if toolkit and (others := {path: one for path, one in releases.items() if one not in ((), toolkit.version)}):
        path, release = next(iter(others.items()))
        shown, own = short_path(path, machine.cwd), dotted(toolkit.version)
        summary = f"{shown} was compiled by CUDA {dotted(release)}, and the link is for CUDA {own}."
        yield _recompiling(compile, summary, list(others))


def _objects(compile: Compile) -> list[str]:
    named = [one.value for one in compile.draft.command.inputs if one.value.endswith(".o")]
    return list(filter(compile.machine.is_file, named))[:_MAX_OBJECTS]


def _recompiling(compile: Compile, summary: str, objects: list[str]) -> Finding:
    removal = command_line("rm", "--", *map(compile.machine.tidy, objects))
    return Finding("old-objects", summary, "Have the build compile its kernels again:", [removal])
