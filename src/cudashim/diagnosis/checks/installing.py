"""The parts of a toolkit, and the commands that install them where a build will find them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cudashim.cuda.environments import active_environments
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import sites_of
from cudashim.diagnosis.finding import Finding, needs_toolchain
from cudashim.diagnosis.installers import conda_install, has_nvidia_repository, pip_install, system_install
from cudashim.diagnosis.packages import conda_prefix_of, site_of
from cudashim.diagnosis.pasting import listed_last

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.system.machine import Machine


class Part(NamedTuple):
    title: str
    headers: tuple[str, ...]
    # What the names of its libraries start with, as -l has them.
    libraries: tuple[str, ...]
    conda: str
    pip: str
    # The extra of the `cuda-toolkit` wheel that brings it.
    extra: str
    # In NVIDIA's apt repository, before the release's suffix.
    system: str

    def wheel(self, release: tuple[int, ...]) -> str:
        """Before CUDA 13, the major release was part of a wheel's name, and `crt` came with nvcc."""
        if release and release[0] < 13:
            return f"{self.pip.replace('cuda-crt', 'cuda-nvcc')}-cu{release[0]}"
        return self.pip


def _library(title: str, *headers: str) -> Part:
    name = title.lower()
    return Part(title, headers, (name, title), f"lib{name}-dev", f"nvidia-{name}", name, f"lib{name}-dev")


def _tool(title: str, headers: str, libraries: str, conda: str, pip: str, extra: str, system: str = "") -> Part:
    return Part(title, tuple(headers.split()), tuple(libraries.split()), conda, f"nvidia-{pip}", extra, system or conda)


RUNTIME = _tool(
    "the runtime",
    "cuda_runtime.h cuda_runtime_api.h cuda.h",
    "cudart cudadevrt",
    "cuda-cudart-dev",
    "cuda-runtime",
    "cudart",
)
CRT = _tool("nvcc's own headers", "crt/host_config.h", "", "cuda-nvcc", "cuda-crt", "crt")
CCCL = _tool("CCCL", "nv/target cub/cub.cuh thrust/version.h", "", "cuda-cccl", "cuda-cccl", "cccl")
# No wheel has it.
DRIVER_STUB = _tool("the driver's stub", "", "", "cuda-driver-dev", "", "")
CURAND = _library("cuRAND", "curand.h", "curand_kernel.h", "curand_mtgp32_kernel.h")
# PyTorch's CUDA headers include these three.
FOR_PYTORCH = (
    _library("cuBLAS", "cublas_v2.h", "cublas.h", "cublasLt.h", "cublas_api.h", "cublasXt.h"),
    _library("cuSOLVER", "cusolverDn.h", "cusolverSp.h", "cusolver_common.h"),
    _library("cuSPARSE", "cusparse.h", "cusparse_v2.h"),
)
NVTX = _tool("NVTX", "nvtx3/nvToolsExt.h nvtx3/nvtx3.hpp", "", "cuda-nvtx-dev", "nvtx", "nvtx", "cuda-nvtx")
LIBRARIES = (
    *FOR_PYTORCH,
    _library("cuFFT", "cufft.h", "cufftXt.h", "cufftw.h"),
    CURAND,
    _tool("NVRTC", "nvrtc.h", "nvrtc", "cuda-nvrtc-dev", "cuda-nvrtc", "nvrtc"),
    NVTX,
)
RARER = (
    _library("cuFile", "cufile.h"),
    _library("NPP", "npp.h", "nppi.h", "npps.h"),
    _library("nvJitLink", "nvJitLink.h"),
    _library("nvJPEG", "nvjpeg.h"),
    _tool("CUPTI", "cupti.h", "cupti", "cuda-cupti-dev", "cuda-cupti", "cupti"),
    _tool("NVML", "nvml.h", "nvidia-ml", "cuda-nvml-dev", "nvml-dev", "nvml"),
    _tool("the profiler API", "cuda_profiler_api.h", "", "cuda-profiler-api", "cuda-profiler-api", "profiler"),
)
PARTS = (RUNTIME, CRT, CCCL, *LIBRARIES, *RARER)


def part_with_header(header: str) -> Part | None:
    if header.startswith(("cub/", "thrust/", "cuda/std/", "nv/")):
        return CCCL
    return next((part for part in PARTS if header in part.headers), None)


def part_with_library(name: str) -> Part | None:
    return next((part for part in PARTS if name.startswith(part.libraries)), None)


def to_install(
    machine: Machine, finding: Finding, root: str, release: tuple[int, ...], parts: Sequence[Part], again: bool = False
) -> Finding:
    """Give a finding the commands that install parts of the toolkit at `root`. `again` replaces what is there."""
    remedy = into_toolkit(machine, root, release, parts, again)
    if not (remedy or again) and {RUNTIME, CRT, DRIVER_STUB}.isdisjoint(parts):
        remedy = _beside_toolkit(machine, release, parts)
    return finding._replace(remedy=remedy) if remedy else needs_toolchain(finding.kind, finding.summary)


def into_toolkit(
    machine: Machine, root: str, release: tuple[int, ...], parts: Sequence[Part], again: bool = False
) -> list[str]:
    """Install in the way that the toolkit itself was installed. NVIDIA's runfile, for one, has no such way."""
    if site := site_of(machine, root):
        return [] if DRIVER_STUB in parts else pip_install(machine, site, _requirements(release, parts), again)
    if prefix := conda_prefix_of(machine, root):
        return conda_install(machine, prefix, _specifications(release, parts), again)
    if root == "/usr":  # Debian keeps all the headers in one package.
        return system_install(machine, ["nvidia-cuda-dev", "libcub-dev", "libthrust-dev"], ["cuda-devel"], again=True)
    if machine.real(root) == f"/usr/local/cuda-{dotted(release)}" and has_nvidia_repository(machine):
        apt = [part.system + "".join(f"-{number}" for number in release) for part in parts]
        dnf = [name.replace("cupti-dev-", "cupti-").replace("-dev-", "-devel-") for name in apt]
        return system_install(machine, apt, dnf, again)
    return []


def _beside_toolkit(machine: Machine, release: tuple[int, ...], parts: Sequence[Part]) -> list[str]:
    """Install into an environment, from which cudashim lends a build what the toolkit lacks."""
    for prefix in active_environments(machine):
        if machine.is_dir(f"{prefix}/conda-meta"):
            return conda_install(machine, prefix, _specifications(release, parts))
        if sites := sites_of(machine, prefix):
            return pip_install(machine, sites[0], _requirements(release, parts))
    site = f"{machine.getenv('HOME')}/cuda-{dotted(release)}-wheels"
    return [*pip_install(machine, site, _requirements(release, parts)), listed_last("PYTHONPATH", site)]


def _specifications(release: tuple[int, ...], parts: Sequence[Part]) -> list[str]:
    return [*([f"cuda-version={dotted(release)}"] if release else []), *(part.conda for part in parts)]


def _requirements(release: tuple[int, ...], parts: Sequence[Part]) -> list[str]:
    """The libraries, and CCCL from CUDA 13.3 on, have numbers of their own, which only `cuda-toolkit` knows."""
    if release >= (13,):
        return [f"cuda-toolkit[{','.join(part.extra for part in parts)}]=={dotted(release)}.*"]
    pin = f"=={dotted(release)}.*" if release else ""
    return [part.wheel(release) + pin * part.pip.startswith("nvidia-cuda-") for part in parts]
