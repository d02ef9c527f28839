"""Which entries of an include directory are parts of the CUDA toolkit.

Being in a toolkit's directory is not enough: people install cuDNN and NCCL there, and Debian's toolkit
shares /usr/include with everything else. NVTX is no part either: any release of it works with any toolkit,
and libraries bring their own.
"""

from __future__ import annotations

CCCL = frozenset(["cub", "thrust", "cuda", "nv"])
# Enough to notice CUDA headers when there is no toolkit to compare with.
MARKERS = CCCL | {"cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "crt"}

_STEMS = """
builtin_types cccl channel_descriptor common_functions cooperative_groups cub cuda crt cuComplex cufile
device_atomic_functions device_double_functions device_functions device_launch_parameters device_types
driver_functions driver_types fatbinary_section host_config host_defines library_types math_constants
math_functions mma nv nvFatbin nvJitLink nvPTXCompiler nvblas nvfunctional nvjpeg nvml nvrtc nvvm
surface_functions surface_indirect_functions surface_types texture_fetch_functions texture_indirect_functions
texture_types thrust vector_functions vector_types
"""
_PREFIXES = """
cublas cuda_ cudaEGL cudaGL cudaProfiler cudaTypedefs cudaVDPAU cudalibxt cudart_ cufft cupti curand cusolver
cusparse generated_cuda npp nvperf_ sm_
"""
_KNOWN_STEMS = frozenset(_STEMS.split())
_KNOWN_PREFIXES = tuple(_PREFIXES.split())
_SOLD_SEPARATELY = ("cublasMp", "cublasmp", "cufftMp", "cusolverMp", "cusparseLt")


_LIBRARY_PREFIXES = "cublas cudadevrt cudart cufft cufile culibos cupti curand cusolver cusparse npp nvJitLink nvblas"
_LIBRARY_PREFIXES += " nvfatbin nvjpeg nvptxcompiler nvrtc nvvm"
# A toolkit has only stubs of these. The driver brings the real ones.
DRIVER_LIBRARIES = ("cuda", "nvidia-ml")


def library_name(file: str) -> str:
    """Return "cudart" for libcudart.so.12, as -l would name it."""
    return file.removeprefix("lib").partition(".")[0]


def is_cuda_library(name: str) -> bool:
    """Tell whether what -l names is part of the toolkit or the driver."""
    known = name in DRIVER_LIBRARIES or name.startswith(tuple(_LIBRARY_PREFIXES.split()))
    return known and not name.startswith(_SOLD_SEPARATELY)


def is_cuda_name(name: str) -> bool:
    known = name.partition(".")[0] in _KNOWN_STEMS or name.startswith(_KNOWN_PREFIXES)
    return known and not name.startswith(_SOLD_SEPARATELY)
