"""This machine's GPUs, and the newest CUDA release that its driver runs."""

from __future__ import annotations

import os
import sys

from cudashim.compilers.lookup import which
from cudashim.system.cache import HOST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
# Run in a child, as a driver that is loaded cannot be unloaded, and a broken one may crash.
_ASK_THE_DRIVER = f"""
import ctypes
cuda, value = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
def get(function, *arguments):
    return 0 if function(ctypes.byref(value), *arguments) else value.value
version = get(cuda.cuDriverGetVersion)
print(f"CUDA Version: {{version // 1000}}.{{version % 1000 // 10}}" * bool(version))
for device in range(0 if cuda.cuInit(0) else get(cuda.cuDeviceGetCount)):
    major, minor = (get(cuda.cuDeviceGetAttribute, key, device) for key in ({_CAPABILITY_MAJOR}, {_CAPABILITY_MINOR}))
    print(f"{{major}}.{{minor}}")
"""


def gpus(machine: Machine) -> list[int]:
    """Return the architectures of this machine's GPUs, such as 86, in order."""
    return _survey(machine)[0]


def driver_release(machine: Machine) -> tuple[int, ...]:
    """Return (major, minor) of the CUDA release that the driver belongs to; () without a driver."""
    return _survey(machine)[1]


def _survey(machine: Machine) -> tuple[list[int], tuple[int, ...]]:
    smi = which(machine, "nvidia-smi")

    def ask(inner: Machine) -> tuple[list[int], tuple[int, ...]]:
        import re

        inner.take_time()
        # A home directory may be shared by machines with other GPUs, or none.
        for name in (HOST, "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"):
            inner.getenv(name)
        for path in ("/dev/nvidiactl", "/etc/ld.so.cache", *filter(None, [smi])):
            inner.watch(path)
        output = _output(inner, [smi, "--query-gpu=compute_cap", "--format=csv,noheader"], [smi]) if smi else ""
        if not re.search(r"^\d+\.\d\s*$", output, re.M):
            output += _output(inner, [sys.executable, "-IS", "-c", _ASK_THE_DRIVER])
        found = {int(major + minor) for major, minor in re.findall(r"^(\d+)\.(\d)\s*$", output, re.M)}
        release = re.search(r"CUDA (?:UMD )?Version *: (\d+)\.(\d+)", output)
        return sorted(found), tuple(map(int, release.groups())) if release else ()

    return machine.cached(("gpus", smi), ask)


def _output(machine: Machine, *commands: list[str]) -> str:
    import subprocess

    output = ""
    for argv in commands:
        try:
            done = subprocess.run(argv, env=machine.environ, input=b"", capture_output=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired):
            machine.never_cache()
        else:
            output += os.fsdecode(done.stdout)
    return output
