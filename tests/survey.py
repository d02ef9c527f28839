"""Copies of CCCL and NVTX as packages ship them, and how each fares beside a toolkit."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from support import CUDASHIM, logged, missing, part, toolkit

CONDA_PACKAGES = "cccl cuda-cccl-impl cuda-cccl_linux-64 cuda-nvtx-dev"
WHEELS = """
nvidia-cuda-cccl-cu11 nvidia-cuda-cccl-cu12 nvidia-cuda-cccl cuda-cccl nvidia-nvtx-cu11 nvidia-nvtx-cu12 nvidia-nvtx
librmm-cu12 librmm-cu13 cupy-cuda12x cupy-cuda13x triton
"""
RELEASES = ["11.8", "12.1", "12.9", "13.0", "13.5"]

# The directories that hold one of these are those that a package's users name.
_SIGNS = (
    "cub/cub.cuh thrust/version.h cuda/std nv/target nvtx3/nvToolsExt.h cuda.h rmm/device_buffer.hpp cupy/carray.cuh"
)
# The headers that a source includes, each after the entry that a package must have for it to be included.
_NVTX_HEADERS = [(name, name) for name in ("nvtx3/nvToolsExt.h", "nvtx3/nvToolsExtPayload.h")]
_SMALL_HEADERS = [
    *_NVTX_HEADERS,
    ("cub", "cub/util_namespace.cuh"),
    ("thrust", "thrust/version.h"),
    ("cuda/std", "cuda/std/version"),
    ("nv", "nv/detail/__target_macros"),
    ("cuda.h", "cuda_runtime_api.h"),
]
_REAL_HEADERS = [
    *_NVTX_HEADERS,
    ("cub", "cub/block/block_reduce.cuh"),
    ("thrust", "thrust/iterator/counting_iterator.h"),
    ("nv", "cuda/std/type_traits"),
    ("nv", "nv/target"),
    ("cuda.h", "cuda_fp16.h"),
    ("rmm", "rmm/device_buffer.hpp"),
]
_OVER_USR = 'for d in usr etc; do mount -t overlay overlay -o "lowerdir=$0/$d:/$d" "/$d" || exit; done; exec "$@"'


def every_release():
    """Ask the registries which releases of the surveyed packages they serve."""
    packages = []
    for name in CONDA_PACKAGES.split():
        found = json.loads(subprocess.check_output(["micromamba", "search", "-c", "conda-forge", "--json", name]))
        packages += sorted({f"{name}={package['version']}" for package in found["result"]["pkgs"]})
    for name in WHEELS.split():
        index = [sys.executable, "-m", "pip", "index", "versions", "--only-binary=:all:", "--python-version=3.11", name]
        listing = subprocess.check_output(index, text=True, stderr=subprocess.DEVNULL)
        versions = listing.split("Available versions: ")[1].splitlines()[0].split(", ")
        packages += [f"{name}=={version}" for version in versions]
    return packages


def with_debians_toolkit():
    """The words that make a command see Debian's CUDA 11.8 installed, in a mount namespace of its own."""
    words = ["unshare", "-m", "sh", "-c", _OVER_USR, str(part("debian-11.8"))]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        missing("the right to mount in a namespace")
    return words


class Nvcc:
    """The nvcc of one release, to be run alone or under cudashim."""

    def __init__(self, box, release):
        self.box = box
        if release == "11.8":
            self.around = with_debians_toolkit()
            self.words = ["/usr/bin/nvcc", "-ccbin", "/usr/bin/g++", "-allow-unsupported-compiler"]
            self.includes, self.on_disk = [Path("/usr/include")], [part("debian-11.8") / "usr/include"]
        else:
            cuda = toolkit(release)
            self.around, self.words = [], [cuda.nvcc]
            self.includes = self.on_disk = [cuda.cccl.resolve(), cuda.include.resolve()]

    def alone(self, *words, **options):
        return self.box.run(*self.around, *self.words, *words, **options)

    def shimmed(self, *words, **options):
        return self.box.run(*self.around, CUDASHIM, *self.words, *words, **options)


def headers_read(result):
    """The real paths of the headers in the output of -M."""
    return [Path(os.path.realpath(word)) for word in result.stdout.split() if word.startswith("/")]


def library_of(name):
    top = name.parts[0]
    if top in ("cub", "thrust", "cuda"):
        return "CCCL"
    if top == "nv":  # It stands alone: CUDA 13's nvcc puts its own ahead of any CCCL that -isystem names.
        return "nv"
    return "NVTX" if top.startswith(("nvtx", "nvToolsExt")) else "runtime" if top.startswith(("cuda", "crt")) else None


class Copy:
    """The CUDA headers in one installed package."""

    def __init__(self, root):
        self.root = root = root.resolve()
        holders = set()
        for folder, names, _ in os.walk(root):
            if "/include" in folder and any(Path(folder, sign).exists() for sign in _SIGNS.split()):
                holders.add(Path(folder))
                # CuPy keeps the runtime headers of each release apart, and names only the compiler's own.
                names[:] = set(names) - {"cub", "thrust", "cuda", "nv", "nvtx3", "_cuda"}
        self.folders = sorted(holders)

    def digest(self):
        """Two copies with the same digest have the same headers in the same layout."""
        files = sorted({path for folder in self.folders for path in folder.rglob("*") if path.is_file()})
        listing = [(str(path.relative_to(self.root)), hashlib.sha1(path.read_bytes()).digest()) for path in files]
        return hashlib.sha1(repr(listing).encode()).digest()

    def has(self, header):
        return any((folder / header).exists() for folder in self.folders)

    def source(self, headers):
        return "".join(f"#include <{header}>\n" for entry, header in headers if self.has(entry))

    def commands(self):
        """Yield the flags by which users name it. Many name CUDA 13's `include` and leave out its `cccl`."""
        outer = [folder for folder in self.folders if folder.name != "cccl"]
        for folders in [self.folders, outer] if outer and outer != self.folders else [self.folders]:
            for flag in ("-I", "-isystem"):
                yield [word for folder in folders for word in (flag, folder)]

    def origins(self, headers, nvcc):
        """For each library, whose files these are. A file that is the same in both counts for neither."""
        owners = dict.fromkeys(self.folders, "copy") | dict.fromkeys(nvcc.includes, "toolkit")
        deepest_first = sorted(owners, key=lambda folder: -len(folder.parts))
        origins = {}
        for header in headers:
            folder = next((folder for folder in deepest_first if folder in header.parents), None)
            if folder and (library := library_of(name := header.relative_to(folder))):
                copys, toolkits = (_contents(name, folders) for folders in (self.folders, nvcc.on_disk))
                if copys != toolkits:
                    origins.setdefault(library, {}).setdefault(owners[folder], str(name))
        return origins


def _contents(name, folders):
    return next(((folder / name).read_bytes() for folder in folders if (folder / name).is_file()), None)


def fault(copy, nvcc, flags, source=None):
    """Say what cudashim does wrong with one command, if anything. It compiles only where -M leaves doubt."""
    box, log = nvcc.box, nvcc.box.write("log.jsonl")

    def listing(*words):
        result = nvcc.shimmed(*words, "-M", env={"CUDASHIM_LOG": log}, check=False)
        return result, copy.origins(headers_read(result), nvcc), any(entry["fixes"] for entry in logged(log))

    flags = ["-std=c++17", "-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE", *flags]
    if not source:
        # A few small headers settle it if nothing is mixed and cudashim changed nothing. They also do if the toolkit
        # wins them all, unless the package has headers that were written for its own copy.
        listed, origins, changed = listing(*flags, box.write("small.cpp", copy.source(_SMALL_HEADERS)))
        needs_copy = copy.has("rmm") or any("copy" in owners for owners in origins.values())
        if not (listed.returncode or (changed and needs_copy) or any(len(owners) > 1 for owners in origins.values())):
            return None
    words = [*flags, box.write("real.cu", source or copy.source(_REAL_HEADERS))]
    listed, origins, changed = listing(*words)
    mixed = {library: owners for library, owners in origins.items() if len(owners) > 1}
    if not (mixed or changed):
        return None
    compiled = listed if listed.returncode else nvcc.shimmed(*words, "-ptx", check=False)
    if compiled.returncode == 0:
        return f"compiles on two releases: {mixed}" if mixed else None
    if not changed or any(nvcc.alone(*words, step, check=False).returncode for step in ("-M", "-ptx")):
        return None
    return f"compiles only alone: {compiled.stderr[:400]}"
