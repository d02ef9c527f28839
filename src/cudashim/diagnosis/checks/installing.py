"""The command that installs a part of a toolkit, in the way that the toolkit itself was installed."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cudashim.cuda.versions import dotted
from cudashim.diagnosis.packages import conda_install, conda_prefix_of, pip_install, site_of
from cudashim.diagnosis.pasting import command_line

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.system.machine import Machine


class Part(NamedTuple):
    title: str
    headers: tuple[str, ...]
    conda: str
    pip: str
    # In NVIDIA's apt and dnf repositories, before the release's suffix.
    system: str

    def wheel(self, release: tuple[int, ...]) -> str:
        """Before CUDA 13, the major release was part of a wheel's name, and `crt` came with nvcc."""
        if release and release[0] < 13:
            return f"{self.pip.replace('cuda-crt', 'cuda-nvcc')}-cu{release[0]}"
        return self.pip


def _library(title: str, name: str, *headers: str) -> Part:
    return Part(title, headers, f"lib{name}-dev", f"nvidia-{name}", f"lib{name}-dev")


RUNTIME = Part("the runtime", ("cuda_runtime.h", "cuda.h"), "cuda-cudart-dev", "nvidia-cuda-runtime", "cuda-cudart-dev")
CRT = Part("nvcc's own headers", ("crt/host_config.h",), "cuda-nvcc", "nvidia-cuda-crt", "cuda-nvcc")
CCCL = Part("CCCL", ("nv/target", "cub/cub.cuh", "thrust/version.h"), "cuda-cccl", "nvidia-cuda-cccl", "cuda-cccl")
CURAND = _library("cuRAND", "curand", "curand.h", "curand_kernel.h", "curand_mtgp32_kernel.h")
LIBRARIES = (
    _library("cuBLAS", "cublas", "cublas_v2.h", "cublas.h", "cublasLt.h", "cublas_api.h", "cublasXt.h"),
    _library("cuFFT", "cufft", "cufft.h", "cufftXt.h", "cufftw.h"),
    CURAND,
    _library("cuSOLVER", "cusolver", "cusolverDn.h", "cusolverSp.h", "cusolver_common.h"),
    _library("cuSPARSE", "cusparse", "cusparse.h", "cusparse_v2.h"),
    Part("NVRTC", ("nvrtc.h",), "cuda-nvrtc-dev", "nvidia-cuda-nvrtc", "cuda-nvrtc-dev"),
    Part("NVTX", ("nvtx3/nvToolsExt.h", "nvtx3/nvtx3.hpp"), "cuda-nvtx-dev", "nvidia-nvtx", "cuda-nvtx"),
)
RARER = (
    _library("cuFile", "cufile", "cufile.h"),
    _library("NPP", "npp", "npp.h", "nppi.h", "npps.h"),
    _library("nvJitLink", "nvjitlink", "nvJitLink.h"),
    _library("nvJPEG", "nvjpeg", "nvjpeg.h"),
    Part("CUPTI", ("cupti.h",), "cuda-cupti-dev", "nvidia-cuda-cupti", "cuda-cupti-dev"),
    Part("NVML", ("nvml.h",), "cuda-nvml-dev", "nvidia-nvml-dev", "cuda-nvml-dev"),
    Part(
        "the profiler API",
        ("cuda_profiler_api.h",),
        "cuda-profiler-api",
        "nvidia-cuda-profiler-api",
        "cuda-profiler-api",
    ),
)
PARTS = (RUNTIME, CRT, CCCL, *LIBRARIES, *RARER)


def install_command(
    machine: Machine, root: str, release: tuple[int, ...], parts: Sequence[Part], again: bool = False
) -> str:
    """`again` replaces files that are already there."""
    force = ["--force-reinstall"] if again else []
    if site := site_of(machine, root):
        # The libraries have version numbers of their own.
        pinned = [f"=={dotted(release)}.*" if release and part.pip.startswith("nvidia-cuda-") else "" for part in parts]
        return pip_install(machine, site, *force, *(part.wheel(release) + pin for part, pin in zip(parts, pinned)))
    if prefix := conda_prefix_of(machine, root):
        pin = [f"cuda-version={dotted(release)}"] if release else []
        return conda_install(prefix, *force, *pin, *(part.conda for part in parts))
    if root == "/usr":  # Debian keeps all the headers in one package.
        return "sudo apt-get install --reinstall nvidia-cuda-dev libcub-dev libthrust-dev"
    names = [part.system + "".join(f"-{number}" for number in release) for part in parts]
    if machine.is_program("/usr/bin/dnf"):
        return command_line(
            "sudo",
            "dnf",
            "reinstall" if again else "install",
            *(
                name.replace("-dev-", "-devel-") if "cupti" not in name else name.replace("-dev-", "-")
                for name in names
            ),
        )
    return command_line("sudo", "apt-get", "install", *(["--reinstall"] if again else []), *names)
