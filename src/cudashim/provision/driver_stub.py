"""The library that stands for the driver at link time. pip's wheels have none, so it is made from their headers."""

from __future__ import annotations

import os
import re

from cudashim.compilers.probe import ask
from cudashim.cuda.toolkit import Toolkit
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine
from cudashim.system.private import scratch_name

STUB = "libcuda.so"
_HEADERS = ("cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h")
_DECLARED = re.compile(r"CUDAAPI\s+(cu\w+)\s*\(")
# As in `#define cuMemcpyHtoD __CUDA_API_PTDS(cuMemcpyHtoD_v2)`, where the macro may add its name as a suffix.
_RENAMED = re.compile(r"^\s*#\s*define\s+cu[A-Z]\w*\s+(?:__CUDA_API_(PTDS|PTSZ)\()?(cu[A-Z]\w*)", re.M)
_CUDA_ERROR_STUB_LIBRARY = 34


def build_stub(machine: Machine, toolkit: Toolkit, c_compiler: str, folder: str) -> None:
    """Write a library with every function of the driver's API. What links against it loads the real driver."""
    text = "".join(machine.text(f"{toolkit.include}/{header}") for header in _HEADERS)
    names = set(_DECLARED.findall(text))
    for suffix, name in _RENAMED.findall(text):
        names |= {name, f"{name}_{suffix.lower()}"} if suffix else {name}
    source = f"static int absent(void) {{ return {_CUDA_ERROR_STUB_LIBRARY}; }}\n"
    source += "".join(f'int {name}(void) __attribute__((alias("absent")));\n' for name in sorted(names))
    scratch = scratch_name(f"{folder}/{STUB}")
    argv = [c_compiler, "-x", "c", "-", "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{STUB}.1", "-o", scratch]
    try:
        status, output = ask(machine, argv, text=source)
        if status:
            raise CudashimError(f"{c_compiler} could not build {folder}/{STUB}: {' '.join(output.split())[:300]}")
        os.replace(scratch, f"{folder}/{STUB}")
    finally:
        if os.path.exists(scratch):
            os.unlink(scratch)
