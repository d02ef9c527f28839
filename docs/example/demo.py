"""Build a small CUDA project against a polluted environment, without and then with cudashim.

Needs Python and g++. Everything else goes into a temporary virtualenv, NVIDIA's nvcc too if there is none.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent
NVCC_WHEELS = [f"nvidia-{name}==13.0.*" for name in ("cuda-nvcc", "cuda-runtime", "cuda-cccl", "cuda-crt", "nvvm")]


def make_environment(prefix: Path) -> dict[str, str]:
    """A virtualenv whose `include` has a library that the project needs, and the CUB of CUDA 11."""
    has_nvcc = shutil.which("nvcc") is not None
    print(f"Installing cudashim, CMake{'' if has_nvcc else ', nvcc 13'} and CUDA 11's CUB into {prefix}", flush=True)
    venv.create(prefix, with_pip=True, symlinks=True)
    wheels = [str(EXAMPLE.parent.parent), "cmake", "ninja", "nvidia-cuda-cccl-cu11", *([] if has_nvcc else NVCC_WHEELS)]
    subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", *wheels], check=True)
    nvidia = next(prefix.glob("lib/python*/site-packages/nvidia"))
    shutil.copytree(nvidia / "cuda_cccl/include", prefix / "include", dirs_exist_ok=True)
    (prefix / "include/some_library.h").touch()

    environ = {**os.environ, "CMAKE_PREFIX_PATH": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    environ.update(XDG_DATA_HOME=f"{prefix}/share", CUDASHIM_CACHE_DIR=f"{prefix}/cache")
    if not has_nvcc:
        environ.update(PATH=f"{nvidia}/cu13/bin:{environ['PATH']}", LIBRARY_PATH=f"{nvidia}/cu13/lib")
    return environ


def build(launcher: list[str], tree: Path, environ: dict[str, str]) -> set[str]:
    """Returns the versions of CUB that the program was built with; none if the build failed."""
    print(f"\n$ {' '.join([*launcher, 'sh -c'])} 'cmake -G Ninja -B build && cmake --build build'", flush=True)
    script = 'cmake -G Ninja -S "$0" -B "$1" >/dev/null && cmake --build "$1"'
    built = subprocess.run([*launcher, "sh", "-c", script, EXAMPLE, tree], env=environ, stdout=subprocess.PIPE)
    if built.returncode:
        errors = [line for line in built.stdout.decode(errors="replace").splitlines() if "error" in line]
        print(*errors[:3], "The build failed.", sep="\n")
        return set()
    report = subprocess.run([tree / "example"], stdout=subprocess.PIPE, text=True, check=True).stdout
    print(f"$ build/example\n{report}", end="")
    return set(re.findall(r"(\d+) in", report))


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="cudashim-demo-") as scratch:
        environ = make_environment(Path(scratch, "env"))
        without = build([], Path(scratch, "without"), environ)
        fixed = build(["cudashim", "run", "--"], Path(scratch, "with"), environ)
    if len(fixed) != 1 or fixed == without:
        print("\ncudashim did not make the expected difference.")
        return 1
    before = f"silently used the environment's CUB ({min(without)})" if without else "failed"
    print(f"\nWithout cudashim the build {before}. With it, it used the toolkit's ({min(fixed)}).")
    return 0


if __name__ == "__main__":
    sys.exit(main())
