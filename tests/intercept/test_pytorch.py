"""PyTorch's CUDA CMake modules, ATen's headers and torch.utils.cpp_extension, from its wheels."""

import sys

import pytest

import testbed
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


def toolkit_with_libraries(box, release, wheels):
    """PyTorch also wants cuBLAS, cuSPARSE, cuSOLVER, cuFFT and NVTX in the toolkit."""
    cuda = box.installer_layout(toolkit(release))
    for entry in [*wheels.glob("nvidia/*/include/*"), *wheels.glob("nvidia/*/lib/*.so.*")]:
        names = [entry.name, entry.name.partition(".so.")[0] + ".so"] if ".so." in entry.name else [entry.name]
        for link in (cuda.base / entry.parent.name / name for name in names):
            if not link.exists():
                link.symlink_to(entry)
    return cuda


@pytest.mark.parametrize("way", ["run", "env"])
@pytest.mark.parametrize(("version", "release", "standard"), [("2.1.2", "12.1", 17), ("2.14.1", "13.0", 20)])
def test_setup_py_install(box, version, release, standard, way):
    wheels = part(f"torch-{version}")
    cuda = toolkit_with_libraries(box, release, wheels)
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
        box.run("bash", "-c", 'eval "$("$0" env)" && "$@"', CUDASHIM, *install)
        assert f"CUDA_TOOLKIT_ROOT_DIR:PATH={cuda.root}\n" in (box.work / "build/CMakeCache.txt").read_text()
    assert b"/cudashim/" not in (box.work / "installed/libscan.so").read_bytes()
    box.cudashim("audit", "build")


EXTENSION = """
import os, sys
from setuptools import setup
from torch.utils import cpp_extension as extensions

sources, includes, mode = ["kernel.cu", "host.cpp"], [os.environ["POLLUTED"]], sys.argv[1]
if mode == "jit":
    os.makedirs("jit", exist_ok=True)
    extensions.load("e", sources, extra_include_paths=includes, build_directory="jit", is_python_module=False)
else:
    setup(
        name="e",
        script_args=["build_ext"],
        ext_modules=[extensions.CUDAExtension("e", sources, include_dirs=includes)],
        cmdclass={"build_ext": extensions.BuildExtension.with_options(use_ninja=mode == "ninja")},
    )
"""


@pytest.mark.parametrize("mode", ["ninja", "distutils", "jit"])
def test_extensions(box, cuda, mode):
    wheels = part("torch-2.14.1")
    box.prepend_path(toolkit_with_libraries(box, "13.0", wheels).root / "bin")
    guard = '#include <cub/version.cuh>\nstatic_assert(CUB_VERSION >= 200000, "stray CUB");\n'
    box.write("kernel.cu", guard + "__global__ void k() {}")
    box.write("host.cpp", guard)
    box.environ.update(PYTHONPATH=wheels, TORCH_CUDA_ARCH_LIST="9.0", CUDASHIM_LOG=box.root / "log")
    build = [testbed.python_of("torch-2.14.1"), box.write("build.py", EXTENSION), mode]
    assert "stray CUB" in output(box.run(*build, check=False))
    assert "2 compiles seen, 2 fixed" in box.cudashim("run", "--", *build).stderr
    assert {record["sources"][0].rpartition("/")[2] for record in logged(box.root / "log")} == {"kernel.cu", "host.cpp"}

    box.run("rm", "-rf", "build", "jit")
    box.run(program("ccache"), "--zero-stats")
    box.cudashim("run", "--", *build)
    assert "cache_miss\t0\n" in box.run("ccache", "--print-stats").stdout.replace("_cache_miss", "")
