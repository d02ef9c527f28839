"""The pass that settles which programs run: the real nvcc, a host compiler that it accepts, and clang's GCC."""

from __future__ import annotations

import os

from cudashim.compilers.facts import host_facts, probed
from cudashim.compilers.lookup import find_compiler, is_shim
from cudashim.compilers.options import texts_of
from cudashim.cuda.hosts import accepted_compilers, has_cxx_library, is_refused, newest_accepted
from cudashim.cuda.versions import dotted
from cudashim.plan.model import fix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.system.machine import Machine

_HOST_OPTIONS = ("-ccbin", "--compiler-bindir")
_ALLOWING = ("-allow-unsupported-compiler", "--allow-unsupported-compiler")
_CHOOSING_THE_LIBRARY = ("-nostdinc", "-nostdinc++", "-nostdlibinc", "-stdlib++-isystem", "--gcc-install-dir")


def run(draft: Draft) -> None:
    if draft.driver.has_host_compiler:
        _follow_link(draft)
        _pass_over_shim(draft)
        folder = draft.machine.getenv("TMPDIR")
        if folder and not draft.machine.is_dir(folder) and "temporary-directory" in draft.policy.repairs:
            draft.variables["TMPDIR"] = None
            draft.fixes.append(fix("temporary-directory", "compiler", detail=f"TMPDIR={folder} is no directory"))
        if draft.command.cuda_sources and "supported-host-compiler" in draft.policy.repairs:
            _replace_refused_host(draft)
    elif "complete-gcc-installation" in draft.policy.repairs:
        _choose_complete_gcc(draft)


def _follow_link(draft: Draft) -> None:
    real = draft.driver.executable(draft.machine, draft.compiler)
    if real != draft.compiler:
        detail = f"{draft.compiler} is a link, through which nvcc cannot find its toolkit"
        draft.call_by(real, fix("real-nvcc", "compiler", detail=detail))


def _pass_over_shim(draft: Draft) -> None:
    """An nvcc that is told to use a shim as its host compiler would start Python at each of its steps."""
    options = draft.command.named(*_HOST_OPTIONS)
    shim = options[-1].value if options and options[-1].positions else ""
    if "/" in shim and is_shim(draft.machine, shim) and (real := find_compiler(draft.machine, shim)):
        draft.replace(options[-1:], [options[-1].name, real.path])


def _replace_refused_host(draft: Draft) -> None:
    machine, search = draft.machine, draft.search
    toolkit, host, nvcc = search.toolkit, search.toolchain.host, search.toolchain.nvcc
    if not (toolkit and nvcc and is_refused(machine, toolkit, host)):
        return
    waived = draft.command.named(*_ALLOWING) or any("NO_HOST_COMPILER_CHECK" in word for word in draft.argv)
    if waived and _compiles_anything(draft):
        return
    fitting = accepted_compilers(machine, toolkit, host.processor)
    fitting.sort(key=lambda item: item[1].driver is not host.driver)
    if fitting:
        path, facts = fitting[0]
        limit = f"{host.driver.name} up to {newest_accepted(machine, toolkit)[host.driver.name]}"
        detail = (
            f"{path} ({facts.driver.name} {dotted(facts.version)}) in place of {nvcc.host_compiler}"
            f" ({dotted(host.version)}), as CUDA {dotted(toolkit.version)} accepts {limit}"
        )
        done = fix("supported-host-compiler", "compiler", detail=detail)
        draft.replace(draft.command.named(*_HOST_OPTIONS), ["-ccbin", path], done)


def _compiles_anything(draft: Draft) -> bool:
    """Tell whether nvcc gets through its own headers with a host compiler that it was told to put up with."""
    options = draft.command.probe_options + draft.command.named("-std", "--std")

    def attempt(inner: Machine) -> bool:
        from cudashim.compilers.probe import ask

        argv = [draft.compiler, *texts_of(options), _ALLOWING[0], "-x", "cu", "-c", os.devnull, "-o", os.devnull]
        return ask(inner, argv)[0] == 0

    nvcc = draft.search.toolchain.nvcc
    return probed(draft.machine, ("compiles", nvcc and nvcc.host_compiler), draft.compiler, options, attempt)


def _choose_complete_gcc(draft: Draft) -> None:
    """clang takes the newest GCC that it sees, even one that was installed without its C++ library."""
    machine, command = draft.machine, draft.command
    is_cxx = command.language != "c" if command.sources else "++" in os.path.basename(command.argv[0])
    if not is_cxx or command.named(*_CHOOSING_THE_LIBRARY) or any("libc++" in word for word in command.argv):
        return
    host = host_facts(machine, draft.compiler, "cuda" if command.cuda_sources else "c++", command.probe_options)
    if host.version < (16,) or has_cxx_library(machine, host) or len(host.gcc_installations) < 2:
        return
    if any("stdlib" in directory.groups for directory in (draft.search.order if command.sources else ())):
        return
    for folder in sorted(host.gcc_installations, key=_release, reverse=True):
        if machine.is_file(f"{folder}/libstdc++.so") or machine.is_file(f"{folder}/libstdc++.a"):
            path = machine.tidy(folder)
            detail = f"the C++ library of {path}, as the newest GCC has none"
            # Beside the new option --gcc-toolchain would be unused, which -Werror makes an error.
            done = fix("complete-gcc-installation", "compiler", detail=detail)
            draft.replace(command.named("--gcc-toolchain"), [f"--gcc-install-dir={path}"], done)
            return


def _release(folder: str) -> list[int]:
    return [int(part) for part in os.path.basename(folder).split(".") if part.isdecimal()]
