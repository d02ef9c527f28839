"""The real toolchains and polluted environments that the tests run against.

`python tests/testbed.py` installs all of them, and needs micromamba. Without that, the tests fetch
the small ones that pip can supply, and skip what needs the rest.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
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
    "conda-gcc-16": "gxx=16 gxx_linux-64=16",
    "conda-gcc-7": "gxx_linux-64=7",
    "glibc-2.17": "--no-deps sysroot_linux-64=2.17",
    "cccl-2.3": "--no-deps cccl=2.3.2",
    "nvcc-script": "--no-deps nvcc_linux-64",
    "conda-tools": "sccache actionlint",
    "installers": "conda mamba pixi",
    "conda-python": "python=3.13 pip",
    "conda-python-3.9": "python=3.9 pip",
}
SMALL_WHEELS = {
    "wheels-13.0": "--no-deps " + " ".join(f"nvidia-{name}==13.0.*" for name in _NVCC_WHEELS),
    "quiet": "--no-deps nvidia-cuda-cccl-cu11",
    "rt118": "--no-deps nvidia-cuda-runtime-cu11 nvidia-cuda-nvcc-cu11",
}
# The same toolkit with the links that builds expect. It stands in for conda's on a machine that has only pip.
WITHOUT_CONDA = "linked-wheels-13.0"
SMALL_WHEELS[WITHOUT_CONDA] = SMALL_WHEELS["wheels-13.0"]
_LIBRARIES_12_1 = "cublas-cu12==12.1.* cufft-cu12==11.0.* cusolver-cu12==11.4.* cusparse-cu12==12.1.* nvtx-cu12==12.1.*"
LARGE_WHEELS = {
    # Only its headers and CMake modules are used, so the Python version does not matter.
    "torch-2.1.2": "--no-deps --python-version=3.11 torch==2.1.2 nvidia-" + " nvidia-".join(_LIBRARIES_12_1.split()),
    "torch-2.14.1": "torch==2.14.1 numpy setuptools",
    "wheels-13.5": "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.5.*",
    "rmm": "--no-deps librmm-cu12==25.4.0 rapids-logger==0.1.*",
}
# name -> (suite, packages). They are unpacked, not installed.
DEBIAN = {
    "glibc-2.41": ("trixie", "libc6 libc6-dev linux-libc-dev"),
    "glibc-2.43": ("forky", "libc6 libc6-dev linux-libc-dev"),
    "debian-11.8": ("bookworm", "nvidia-cuda-toolkit nvidia-cuda-dev libcub-dev libthrust-dev libcu++-dev"),
}
# With the parts above, these have CUDA's headers in each layout that packages ship.
# `==` names a wheel, and `=` a conda package.
LAYOUTS = [
    "cuda-cccl_linux-64=12.4.127",
    "nvidia-cuda-cccl-cu12==12.2.140",
    "nvidia-cuda-cccl==13.2.86",
    "nvidia-nvtx-cu12==12.8.90",
    "nvidia-nvtx==13.5.76",
    "cuda-cccl==1.2.1",
    "librmm-cu13==26.10.0",
    "cupy-cuda12x==12.3.0",
    "cupy-cuda12x==13.6.0",
    "triton==3.1.0",
]


def run(*command, **options):
    return subprocess.run(command, check=True, **options)


def unpack_debian(root, suite, packages):
    """Fetch from this machine's Debian mirror with private package lists, so that the system's stay as they are."""
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = run(*targets, capture_output=True, text=True).stdout.split()
    mirror = next(uri for uri in mirrors if uri.endswith("/debian/"))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "lists/partial").mkdir(parents=True)
        keys = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        Path(scratch, "sources.list").write_text(f"deb {keys} {mirror} {suite} main non-free\n")
        settings = {"Etc::SourceList": f"{scratch}/sources.list", "Etc::SourceParts": f"{scratch}/lists/partial"}
        settings.update({"State::Lists": f"{scratch}/lists", "Cache": scratch, "State::Status": os.devnull})
        apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root", *(f"-oDir::{key}={to}" for key, to in settings.items())]
        run(*apt, "update")
        run(*apt, "download", *packages.split(), cwd=scratch)
        for package in Path(scratch).glob("*.deb"):
            run("dpkg", "-x", package, root)
    for archive in root.glob("usr/lib/*/lib*_static*.a"):  # Gigabytes of math libraries that no test links.
        if "cudart" not in archive.name:
            archive.unlink()
    for tool in ("bin/nvdisasm", "bin/compute-sanitizer"):
        (root / "usr" / tool).unlink(missing_ok=True)
    shutil.rmtree(root / "usr/lib/nvidia-cuda-toolkit/compute-sanitizer", ignore_errors=True)


def unpack_headers(site, requirement):
    """Install only a wheel's headers and its metadata. The rest of CuPy or Triton is hundreds of megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-q", "--no-deps", "--no-cache-dir", "--only-binary=:all:", "--python-version=3.11", "-d", scratch]
        run(sys.executable, "-m", "pip", "download", *options, requirement)
        with zipfile.ZipFile(next(Path(scratch).iterdir())) as wheel:
            wheel.extractall(site, [name for name in wheel.namelist() if "/include/" in name or ".dist-info/" in name])


def part_name(package):
    """The name under which `install` keeps a package that is given with its version."""
    return package.replace("==", "-wheel-").replace("=", "-conda-")


def install(package):
    """Install a part by its name, or one package such as those in LAYOUTS."""
    name = part_name(package)
    HOME.mkdir(parents=True, exist_ok=True)
    with open(HOME / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(name):
            return
        shutil.rmtree(HOME / name, ignore_errors=True)
        if "==" in package:
            unpack_headers(HOME / name / "site-packages", package)
        elif name in CONDA or "=" in package:
            packages = CONDA.get(name, f"--no-deps {package}").split()
            run("micromamba", "create", "-qy", "-c", "conda-forge", "-p", HOME / name, *packages)
        elif name in DEBIAN:
            unpack_debian(HOME / name, *DEBIAN[name])
        else:
            wheels = {**SMALL_WHEELS, **LARGE_WHEELS}[name].split()
            run(sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", HOME / name, *wheels)
        if name == WITHOUT_CONDA:
            (HOME / name / "nvidia/cu13/lib64").symlink_to("lib")
            (HOME / name / "nvidia/cu13/lib/libcudart.so").symlink_to("libcudart.so.13")
        (HOME / f".{name}.done").write_text(os.path.realpath(sys.executable))


def python_of(name):
    """The interpreter that some wheels were installed for."""
    return (HOME / f".{name}.done").read_text().strip()


def is_installed(name):
    return (HOME / f".{name}.done").exists()


if __name__ == "__main__":
    for part in sys.argv[1:] or [*CONDA, *SMALL_WHEELS, *LARGE_WHEELS, *DEBIAN, *LAYOUTS]:
        print(f"testbed: {part}", flush=True)
        install(part)
