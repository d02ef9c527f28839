"""A header that is not found, and is not a part of the toolkit that could simply be installed."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.cuda.ambient import ambient_toolkit
from cudashim.cuda.environments import active_environments, active_sites
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import nvidia_folders, sites_of
from cudashim.diagnosis.checks.installing import NVTX, part_with_header, to_install
from cudashim.diagnosis.finding import AUTO, Finding
from cudashim.diagnosis.installers import conda_install, pip_install, system_install
from cudashim.diagnosis.packages import conda_prefix_of
from cudashim.diagnosis.pasting import command_line, listed_last, quoted

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.system.machine import Machine

KIND = "missing-dependency"
# NVIDIA's libraries that no toolkit has: the name of the header, the library and the packages -> the title.
SEPARATE = {"cudnn": "cuDNN", "nccl": "NCCL"}


def check(compile: Compile, header: str) -> Iterator[Finding]:
    machine, toolkit = compile.machine, compile.draft.toolkit
    if header in ("Python.h", "pyconfig.h"):
        yield from _python(compile)
    elif header == "crypt.h":
        yield _crypt(compile)
    elif header.removesuffix(".h") in SEPARATE:
        yield separate_library(compile, header.removesuffix(".h"), f"<{header}>")
    elif toolkit and header.startswith("nvToolsExt") and toolkit.version >= (12, 9):
        summary = f"The project includes <{header}>, which CUDA {dotted(toolkit.version)} has only as <nvtx3/{header}>."
        holders = [
            compile.holder(f"nvtx3/{header}"),
            *(f"{folder}/include" for folder in _environment_folders(machine)),
        ]
        folder = next((one for one in holders if one and machine.is_file(f"{one}/nvtx3/{header}")), "")
        finding = Finding(KIND, summary, "Search that directory too:", [listed_last("CPATH", f"{folder}/nvtx3")])
        absent = finding._replace(advice="Install NVTX, which is missing too:")
        yield finding if folder else to_install(machine, absent, toolkit.root, toolkit.version, [NVTX])
    elif not (toolkit and compile.uses_toolkit) and not compile.nvcc and part_with_header(header):
        yield unnamed_toolkit(compile, f"<{header}>")


def unnamed_toolkit(compile: Compile, what: str) -> Finding:
    """Describe a host compile or link that needs CUDA, and names no toolkit that exists."""
    summary = f"{os.path.basename(compile.draft.compiler)} needs {what}, and the build names no CUDA toolkit to it."
    options = ("--with-cuda",) if ambient_toolkit(compile.machine) else ("--with-cuda", f"--toolkit={AUTO}")
    return Finding("unnamed-toolkit", summary, "Give it one:", [], run_options=options)


def separate_library(compile: Compile, name: str, what: str) -> Finding:
    """Show the build an environment's cuDNN or NCCL, after installing it if need be."""
    machine, title = compile.machine, SEPARATE[name]
    toolkit = compile.draft.toolkit or ambient_toolkit(machine)
    major = toolkit.version[0] if toolkit and toolkit.version else 12
    folder = next((one for one in _environment_folders(machine) if machine.is_file(f"{one}/include/{name}.h")), "")
    summary = f"The build needs {what}, and does not search {folder}, which has {title}."
    remedy = []
    if not folder:
        summary = f"The build needs {what}, and {title} is not installed."
        prefix = next(iter(active_environments(machine)), "")
        if machine.is_dir(f"{prefix}/conda-meta"):
            folder, remedy = prefix, conda_install(machine, prefix, [name, f"cuda-version={major}"])
        else:
            site = next(iter(sites_of(machine, prefix) if prefix else []), f"{machine.getenv('HOME')}/{name}-wheels")
            folder, remedy = f"{site}/nvidia/{name}", pip_install(machine, site, [f"nvidia-{name}-cu{major}"])
    remedy.append(listed_last("CPATH", f"{folder}/include"))
    # A wheel has the library only under its release's number.
    is_wheel = os.path.basename(os.path.dirname(folder)) == "nvidia"
    library = f"{quoted(f'{folder}/lib/lib{name}.so.')}?"
    remedy += shown_to_linker(machine, library, name) if is_wheel else [listed_last("LIBRARY_PATH", f"{folder}/lib")]
    return Finding(KIND, summary, "Show it to the build:", remedy)


def shown_to_linker(machine: Machine, library: str, name: str) -> list[str]:
    """Return the commands after which -lNAME finds a file of another name. `library` is a word for the shell."""
    links = f"{machine.getenv('HOME')}/{name}-link"
    linking = f"ln -sf {library} {quoted(f'{links}/lib{name}.so')}"
    return [command_line("mkdir", "-p", links), linking, listed_last("LIBRARY_PATH", links)]


def _environment_folders(machine: Machine) -> list[str]:
    return [*nvidia_folders(machine, active_sites(machine)), *active_environments(machine)]


def _python(compile: Compile) -> Iterator[Finding]:
    """A distribution's Python comes without its headers. A build that names no Python has itself to blame."""
    for word in compile.words:
        if found := re.fullmatch(r"(?:-I|-isystem)?/usr/include/(python3[.\d]*)", word):
            remedy = system_install(compile.machine, [f"{found[1]}-dev"], [f"{found[1]}-devel"])
            yield Finding(KIND, f"The headers of {found[1]} are not installed.", "Install them:", remedy)
            return


def _crypt(compile: Compile) -> Finding:
    machine = compile.machine
    compiler = compile.host_compiler
    summary = (
        f"The build needs <crypt.h>, as Python's headers did before 3.9, and the C library of {compiler} lacks it."
    )
    if prefix := conda_prefix_of(machine, compiler):
        remedy = [*conda_install(machine, prefix, ["libxcrypt"]), listed_last("CPATH", f"{prefix}/include")]
    else:
        remedy = system_install(machine, ["libcrypt-dev"], ["libxcrypt-devel"])
    return Finding(KIND, summary, "Install it:", remedy)
