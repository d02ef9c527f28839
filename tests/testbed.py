"""The real toolchains and polluted environments that the tests run against.

`python tests/testbed.py` installs all of them, and needs micromamba. Without that, the tests fetch
the small ones that pip can supply, and skip what needs the rest.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("CUDASHIM_TESTBED") or Path.home() / ".cache/cudashim-testbed")

_TOOLKIT = "cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-cccl cuda-nvrtc-dev cuda-cuobjdump cuda-driver-dev"
_NVCC_WHEELS = ["cuda-nvcc", "cuda-runtime", "cuda-cccl", "cuda-crt", "cuda-nvrtc", "nvvm"]
CONDA = {
    **{f"cuda-{release}": f"cuda-version={release} {_TOOLKIT} libcurand-dev" for release in ("12.1", "12.9", "13.0")},
    "old": "--no-deps cub=1.16 thrust=1.16",
    "new": "--no-deps cccl=3.2.0",
    "conda-clang": "clangxx",
    "conda-gcc": "gxx_linux-64=13 ccache",
    "conda-tools": "sccache",
    "conda-python": "python=3.13 pip",
    "conda-python-3.9": "python=3.9 pip",
}
SMALL_WHEELS = {
    "wheels-13.0": "--no-deps " + " ".join(f"nvidia-{name}==13.0.*" for name in _NVCC_WHEELS),
    "quiet": "--no-deps nvidia-cuda-cccl-cu11",
    "rt118": "--no-deps nvidia-cuda-runtime-cu11 nvidia-cuda-nvcc-cu11",
}
_LIBRARIES_12_1 = "cublas-cu12==12.1.* cufft-cu12==11.0.* cusolver-cu12==11.4.* cusparse-cu12==12.1.* nvtx-cu12==12.1.*"
LARGE_WHEELS = {
    # Only its headers and CMake modules are used, so the Python version does not matter.
    "torch-2.1.2": "--no-deps --python-version=3.11 torch==2.1.2 nvidia-" + " nvidia-".join(_LIBRARIES_12_1.split()),
    "torch-2.14.1": "torch==2.14.1 numpy",
}


def install(name):
    HOME.mkdir(parents=True, exist_ok=True)
    with open(HOME / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(name):
            return
        shutil.rmtree(HOME / name, ignore_errors=True)
        if name in CONDA:
            command = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", HOME / name, *CONDA[name].split()]
        else:
            wheels = {**SMALL_WHEELS, **LARGE_WHEELS}[name].split()
            command = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", HOME / name, *wheels]
        subprocess.run(command, check=True)
        (HOME / f".{name}.done").write_text(os.path.realpath(sys.executable))


def python_of(name):
    """The interpreter that some wheels were installed for."""
    return (HOME / f".{name}.done").read_text().strip()


def is_installed(name):
    return (HOME / f".{name}.done").exists()


if __name__ == "__main__":
    for part in sys.argv[1:] or [*CONDA, *SMALL_WHEELS, *LARGE_WHEELS]:
        print(f"testbed: {part}", flush=True)
        install(part)
