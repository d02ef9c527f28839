"""Presenting a toolkit's scattered parts in the layout of NVIDIA's installer, as a directory of links.

nvcc reads the nvcc.profile beside the name that it is called by, so a link to it makes the directory its toolkit.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator

from cudashim.cuda.names import DRIVER_LIBRARIES, is_cuda_library, is_cuda_name, library_name
from cudashim.cuda.toolkit import RUNTIME_HEADER, Toolkit
from cudashim.cuda.versions import declared_version, dotted
from cudashim.provision.driver_stub import STUB, build_stub
from cudashim.system.artifacts import data_directories, digest, ensure_file, ensure_link, place
from cudashim.system.machine import Machine

_FOLDER = "assembled"
_PROGRAMS = """
__nvcc_device_query bin2c compute-sanitizer crt cu++filt cuda-gdb cudafe++ cuobjdump fatbinary nvcc nvdisasm nvlink
nvprune ptxas tileiras
"""
# What may come from another minor release. The runtime, crt/ and CCCL must all be the compiler's own.
_ADD_ON = re.compile(
    r"(lib)?(cublas|cudalibxt|cufft|cufile|cupti|curand|cusolver|cusparse(?!Lt)|npp|nvblas|nvJitLink|nvjpeg|nvperf"
    r"|nvrtc|nvToolsExt|nvtx3|generated_|cuda_stdint|cuda_profiler_api|cudaProfiler)"
)
_DEBIAN = "lib/nvidia-cuda-toolkit"
_PROFILE_PATH = "bin/nvcc.profile"
_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""
_PROFILE_FOR_CCCL = 'SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)\n'


def links_by_itself(machine: Machine, toolkit: Toolkit) -> bool:
    """Tell whether -lcudart finds a toolkit's shared runtime, which in pip's wheels it does not."""
    return any(machine.is_file(f"{folder}/libcudart.so") for folder in toolkit.libraries)


def has_usual_layout(machine: Machine, toolkit: Toolkit) -> bool:
    """Tell whether a toolkit has `include`, `lib64`, the driver's stub, and a `bin` that hides nothing on PATH."""
    root = toolkit.root
    whole = machine.is_file(f"{root}/include/{RUNTIME_HEADER}") and machine.is_file(f"{root}/lib64/libcudart.so")
    has_stub = any(machine.is_file(f"{folder}/{STUB}") for folder in toolkit.libraries)
    return whole and has_stub and not machine.among(f"{root}/bin", frozenset(["python3", "gcc", "sh"]))


def assemble(machine: Machine, toolkit: Toolkit, parts: list[str], c_compiler: str) -> str:
    """Return the root of a whole toolkit made of `toolkit` and the libraries under `parts` that it lacks."""
    links: dict[str, str] = {}
    for name, target in _entries(machine, toolkit, parts):
        links.setdefault(name, target)
    for name, target in sorted(links.items()):
        if name.startswith("lib64/") and ".so." in name:
            links.setdefault(name.partition(".so.")[0] + ".so", target)
    links["lib"] = "lib64"
    profile = _PROFILE + _PROFILE_FOR_CCCL * ("include/cccl" in links)
    # gcc follows the link to a system header, and would then take its quoted includes from another release's runtime.
    releases = {f"{part}/include": declared_version(machine, f"{part}/include", "runtime") for part in parts}
    foreign = {folder for folder, release in releases.items() if release not in ((), toolkit.version)}

    def fill(root: str) -> None:
        for folder in {"lib64/stubs", *map(os.path.dirname, links)}:
            os.makedirs(f"{root}/{folder}", exist_ok=True)
        for name in _entries_made(root):
            if name not in links and name not in (_PROFILE_PATH, f"lib64/stubs/{STUB}"):
                os.unlink(f"{root}/{name}")
        for name, target in links.items():
            if os.path.dirname(target) in foreign and machine.is_file(target):
                ensure_file(f"{root}/{name}", machine.read(target))
            else:
                ensure_link(f"{root}/{name}", target)
        ensure_file(f"{root}/{_PROFILE_PATH}", profile.encode())
        if not os.path.exists(f"{root}/lib64/stubs/{STUB}"):
            build_stub(machine, toolkit, c_compiler, f"{root}/lib64/stubs")

    # The name stays as wheels are added, since CMake's caches and programs' run paths record it.
    return place(machine, f"{_FOLDER}/cuda-{dotted(toolkit.version)}-{digest((toolkit.root, parts))}", fill)


def compiler_links(machine: Machine, cc: str, cxx: str) -> str:
    """Return a directory for PATH in which gcc's usual names lead to one release, for builds that ignore $CC."""

    def fill(folder: str) -> None:
        for name, target in {"gcc": cc, "cc": cc, "g++": cxx, "c++": cxx}.items():
            ensure_link(f"{folder}/{name}", target)

    return place(machine, f"{_FOLDER}/gcc-{digest((cc, cxx))}", fill)


def forget(machine: Machine, prefix: str) -> None:
    """Delete the directories of links that lead into a download."""
    for folder in (f"{root}/{_FOLDER}" for root in data_directories(machine)):
        for root in (f"{folder}/{name}" for name in machine.names(folder)):
            if any(machine.link(f"{root}/{name}").startswith(f"{prefix}/") for name in _entries_made(root)):
                shutil.rmtree(root)


def _entries_made(root: str) -> list[str]:
    """Return the files and links under a root, but for those that another process is still making."""
    paths = [f"{at}/{name}" for at, folders, files in os.walk(root) for name in folders + files if name[0] != "."]
    return [path[len(root) + 1 :] for path in paths if os.path.islink(path) or os.path.isfile(path)]


def _entries(machine: Machine, toolkit: Toolkit, parts: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each name in the assembly with a file that could stand there, the best first."""
    root = toolkit.root
    for folder in (f"{root}/{_DEBIAN}/bin", f"{root}/bin"):
        present = machine.among(folder, frozenset(_PROGRAMS.split()))
        yield from ((f"bin/{name}", f"{folder}/{name}") for name in present)
    if machine.is_dir(f"{root}/{_DEBIAN}"):
        yield "nvvm/bin/cicc", f"{root}/{_DEBIAN}/bin/cicc"
        yield "nvvm/libdevice", f"{root}/{_DEBIAN}/libdevice"
    else:
        yield from ((name, f"{root}/{name}") for name in ("nvvm", "extras") if machine.is_dir(f"{root}/{name}"))

    # Debian's toolkit shares its directories with the whole system.
    shared = machine.is_file(f"{toolkit.include}/stdio.h")
    for folder in (folder for folder in toolkit.includes if not folder.endswith("/cccl")):
        names = [name for name in machine.names(folder) if not shared or is_cuda_name(name) or _ADD_ON.match(name)]
        yield from ((f"include/{name}", f"{folder}/{name}") for name in names)
    for folder in toolkit.libraries:
        inside = "lib64/stubs" if folder.endswith("/stubs") else "lib64"
        for name in machine.names(folder):
            # The driver's own library must never come ahead of the one that the loader would find.
            ours = is_cuda_library(library_name(name)) or _ADD_ON.match(name)
            driver = library_name(name) in DRIVER_LIBRARIES and inside == "lib64"
            if not shared or (ours and not driver):
                yield from [(f"{inside}/{name}", f"{folder}/{name}")] * (name != "stubs")
    for part in parts:
        for inside, folder in (("include", f"{part}/include"), ("lib64", f"{part}/lib")):
            yield from (
                (f"{inside}/{name}", f"{folder}/{name}") for name in machine.names(folder) if _ADD_ON.match(name)
            )
