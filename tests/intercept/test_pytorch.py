"""PyTorch's CUDA CMake modules, ATen's headers and torch.utils.cpp_extension, from its wheels."""

import sys

import pytest

import projects
from support import CUDASHIM, logged, output, part, program, stray, toolkit

# Like PyTorch's own, it forwards CMAKE_* variables and does not configure a tree twice.
SETUP = """
import os, subprocess
from setuptools import setup

if not os.path.exists("build/CMakeCache.txt"):
    settings = [f"-D{name}={value}" for name, value in os.environ.items() if name.startswith("CMAKE_")]
    subprocess.check_call(["cmake", "-GNinja", "-Bbuild", "-DCMAKE_BUILD_TYPE=Release", *settings])
subprocess.check_call(["cmake", "--build", "build", "--target", "install"])
setup(name="scan", version="1", py_modules=[])
"""
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(scan LANGUAGES C CXX)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH TRUE)
find_package(Torch REQUIRED)
if(NOT CAFFE2_USE_CUDA AND NOT CUDA_FOUND)
  message(FATAL_ERROR "CUDA was lost")
endif()
find_path(MKL_INCLUDE mkl.h REQUIRED)
include_directories(${MKL_INCLUDE})
add_library(scan SHARED scan.cu)
target_compile_features(scan PRIVATE cxx_std_%d cuda_std_%d)
target_link_libraries(scan PRIVATE torch)
install(TARGETS scan DESTINATION ${CMAKE_SOURCE_DIR}/installed)
"""
KERNEL = """
#include <ATen/cuda/cub_definitions.cuh>
#include <ATen/cuda/CUDAContextLight.h>
#include <cub/cub.cuh>
#include <c10/util/BFloat16.h>
__global__ void scan(c10::BFloat16 *values) {
  __shared__ cub::BlockScan<float, 32>::TempStorage storage;
  float value = values[threadIdx.x];
  cub::BlockScan<float, 32>(storage).InclusiveSum(value, value);
  values[threadIdx.x] = value;
}
"""


@pytest.mark.parametrize("way", ["run", "env", "shims"])
@pytest.mark.parametrize(("version", "release", "standard"), [("2.1.2", "12.1", 17), ("2.14.1", "13.0", 20)])
def test_setup_py_install(box, version, release, standard, way):
    wheels = part(f"torch-{version}")
    cuda = projects.toolkit_with_libraries(box, toolkit(release), wheels)
    include = box.conda_env(stray("OLD"))
    (include / "mkl.h").touch()
    box.prepend_path(cuda.root / "bin")
    box.environ.update(
        CMAKE_PREFIX_PATH=include.parent, Torch_DIR=wheels / "torch/share/cmake/Torch", TORCH_CUDA_ARCH_LIST="9.0"
    )
    box.write("setup.py", SETUP)
    box.write("CMakeLists.txt", PROJECT % (standard, standard))
    box.write("scan.cu", KERNEL.replace("CUDAContextLight", "Exceptions") if version == "2.1.2" else KERNEL)
    install = [sys.executable, "setup.py", "install", "--root", "root"]

    if way == "run":  # The user has just watched it fail, in this tree.
        assert "texture is not a template" in output(box.run(*install, check=False))
        assert "1 fixed" in box.cudashim("run", "--", *install).stderr
    else:
        hook = 'eval "$("$0" env)"' if way == "env" else 'PATH="$("$0" shims):$PATH"'
        box.run("bash", "-c", f'{hook} && "$@"', CUDASHIM, *install)
        assert f"CUDA_TOOLKIT_ROOT_DIR:PATH={cuda.root}\n" in (box.work / "build/CMakeCache.txt").read_text()
    assert b"/cudashim/" not in (box.work / "installed/libscan.so").read_bytes()
    box.cudashim("audit", "build")


@pytest.mark.parametrize("mode", ["ninja", "distutils", "jit"])
def test_extensions(box, cuda, mode):
    """With conda's gcc by its path, as an activated env names it."""
    build = ["sh", "-c", projects.torch_extension(box, cuda, mode)]
    compilers = {
        name: part("conda-gcc") / f"bin/x86_64-conda-linux-gnu-{tool}" for name, tool in [("CC", "gcc"), ("CXX", "g++")]
    }
    box.environ.update(compilers, CUDASHIM_LOG=box.root / "log")
    assert "stray CUB" in output(box.run(*build, check=False))
    assert "2 compiles seen, 2 fixed" in box.cudashim("run", "--", *build).stderr
    assert {record["sources"][0].rpartition("/")[2] for record in logged(box.root / "log")} == {"kernel.cu", "host.cpp"}
    box.cudashim("audit", "jit" if mode == "jit" else "build")


def test_the_cache_that_pytorch_puts_in_front_still_hits(box, cuda):
    build = ["run", "--", "sh", "-c", projects.torch_extension(box, cuda, "jit")]
    box.environ["CCACHE_SLOPPINESS"] = "include_file_ctime,include_file_mtime"
    box.cudashim(*build)
    box.run("rm", "-rf", "jit")
    box.run(program("ccache"), "--zero-stats")
    box.cudashim(*build)
    counts = dict(map(str.split, box.run("ccache", "--print-stats").stdout.splitlines()))
    assert (int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]), counts["cache_miss"]) == (2, "0")
