"""What `run` says of a build that stops although no compiler failed, and what `doctor` says of the same shell."""

import json
import shutil
import sys

import pytest

import testbed
from pasting import after_summary, commands_in, paste
from support import output, part, toolkit

CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\nadd_library(k OBJECT k.cu)\n"
MAKEFILE = "k.ii:\n\tnvcc -E k.cu -o k.ii\n"
# It includes none of PyTorch's headers, which take long to compile.
EXTENSION = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="e", version="1", ext_modules=[CUDAExtension("e", ["k.cu"])], cmdclass={"build_ext": BuildExtension})
"""


def problems(box):
    report = json.loads(box.cudashim("doctor", "--json", check=False).stdout)
    return {finding["kind"]: finding for finding in report["findings"] if finding["fixer"] != "nobody"}


@pytest.fixture(autouse=True)
def kernel(box):
    box.write("k.cu", "__global__ void k() {}\n")


@pytest.fixture
def python(box):
    """A Python with PyTorch 2.14.1, which was built with CUDA 13.0, and a project that uses it."""
    box.write("setup.py", EXTENSION)
    box.environ.update(PYTHONPATH=part("torch-2.14.1"), TORCH_CUDA_ARCH_LIST="9.0", MAX_JOBS="1")
    box.prepend_path(toolkit("13.0").nvcc.parent)
    return testbed.python_of("torch-2.14.1")


@pytest.mark.parametrize("layout", ["installed", "wheels"])
def test_a_toolkit_that_is_not_on_path(box, layout):
    if layout == "wheels":
        box.environ["PYTHONPATH"] = part("wheels-13.0")
    else:
        box.environ["CUDA_ROOT"] = box.installer_layout(toolkit("13.0")).root
    box.write("Makefile", MAKEFILE)
    advice = after_summary(box, "make")
    assert "No nvcc is on PATH, so a build will not find CUDA 13.0" in advice
    assert commands_in(advice) == ["cudashim run --toolkit auto -- make"]
    paste(box, advice)
    box.run("bash", "-ec", "\n".join([*problems(box)["no-nvcc"]["remedy"], "make -B"]))


def test_a_project_without_cuda_gets_no_advice(box):
    (box.work / "k.cu").unlink()
    box.write("Makefile", "all:\n\tfalse\n")
    assert after_summary(box, "make") == ""


def test_a_cuda_project_that_fails_for_its_own_reasons_gets_no_advice(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.write("Makefile", f"all: k.ii\n\tfalse\n{MAKEFILE}")
    assert after_summary(box, "make") == after_summary(box, "make", "typo") == ""


def test_advice_for_an_unknown_package_is_hedged(box):
    advice = after_summary(box, sys.executable, "-m", "pip", "wheel", "--no-index", "some-package")
    assert "If this package compiles CUDA" in advice and "No nvcc is on PATH" in advice


def test_a_variable_that_names_a_compiler_that_is_gone(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.write("CMakeLists.txt", CMAKE)
    box.environ["CUDACXX"] = "/nowhere/nvcc"
    advice = after_summary(box, "cmake", "-GNinja", "-B", "build")
    assert "CUDACXX names /nowhere/nvcc" in advice
    paste(box, advice)


def test_cmake_with_the_toolkit_as_pip_lays_it_out(box):
    box.prepend_path(toolkit("wheels").nvcc.parent)
    targets = "find_package(CUDAToolkit REQUIRED)\ntarget_link_libraries(k CUDA::cudart CUDA::cuda_driver)\n"
    box.write("CMakeLists.txt", CMAKE + targets)
    advice = after_summary(box, "cmake", "-GNinja", "-B", "build")
    assert "as pip lays it out" in advice
    paste(box, advice)


def test_cmake_targets_whose_libraries_are_missing(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    targets = "find_package(CUDAToolkit REQUIRED)\ntarget_link_libraries(k CUDA::cudart CUDA::cublas CUDA::cufft)\n"
    box.write("CMakeLists.txt", CMAKE + targets)
    assert "Install cuBLAS and cuFFT into that toolkit" in after_summary(box, "cmake", "-GNinja", "-B", "build")


def test_a_cmake_cache_whose_nvcc_is_gone(box):
    old = box.installer_layout(toolkit("12.9"))
    box.write("CMakeLists.txt", CMAKE)
    box.run("cmake", "-GNinja", "-B", "build", "-DMINE=kept", env={"CUDACXX": old.nvcc})
    shutil.rmtree(old.root)
    box.prepend_path(toolkit("13.0").nvcc.parent)
    advice = after_summary(box, "cmake", "--build", "build")
    assert f"build/CMakeCache.txt names {old.nvcc}, which is no longer there" in advice
    paste(box, advice)
    assert "MINE:UNINITIALIZED=kept" in (box.work / "build/CMakeCache.txt").read_text()


def test_a_cmake_cache_that_keeps_an_older_nvcc(box):
    box.write("CMakeLists.txt", CMAKE + "set_target_properties(k PROPERTIES CUDA_ARCHITECTURES 120-virtual)\n")
    box.run("cmake", "-GNinja", "-B", "build", env={"CUDACXX": toolkit("12.1").nvcc})
    box.prepend_path(toolkit("12.9").nvcc.parent)
    advice = after_summary(box, "ninja", "-C", "build")
    assert "(CUDA 12.1), though this shell's nvcc is CUDA 12.9" in advice
    paste(box, advice)


def test_all_that_pytorch_refuses_is_named_at_once(box, python):
    box.prepend_path(toolkit("12.9").nvcc.parent)
    box.environ.update(CXX=part("conda-gcc-16") / "bin/g++", TORCH_CUDA_ARCH_LIST="")
    box.prepend_path(box.write("fake/nvidia-smi", "#!/bin/sh\n", executable=True).parent)
    advice = after_summary(box, python, "setup.py", "build_ext")
    assert "was built with CUDA 13.0, and refuses" in advice
    assert "(gcc 16." in advice and "accepts gcc from 6 to 15" in advice
    assert "TORCH_CUDA_ARCH_LIST" in advice
    assert len(commands_in(advice)) == 1
    paste(box, advice)
    found = problems(box)
    assert {"pytorch-mismatch", "pytorch-refuses-compiler", "no-architectures"} <= found.keys()
    assert "shadowed-headers" not in found


def test_a_cuda_home_that_is_a_list(box, python):
    box.environ["CUDA_HOME"] = f":{toolkit('13.0').root}"
    assert "it is a list" in problems(box)["no-such-toolkit"]["summary"]
    assert "/bin/nvcc, which is not there" in after_summary(box, python, "setup.py", "build_ext")


def test_a_remedy_never_leads_away_from_pytorchs_release(box, python):
    box.environ["CUDA_HOME"] = toolkit("12.9").root
    assert problems(box)["wrong-nvcc"]["remedy"] == [f"export CUDA_HOME={toolkit('13.0').root}"]


def test_torch_under_build_isolation(box, python):
    box.reach_package_index()
    box.write("pyproject.toml", '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n')
    command = [python, "-m", "pip", "wheel", "--no-deps", "."]
    assert "No module named 'torch'" in output(box.run(*command, check=False))
    advice = after_summary(box, *command)
    assert "setup.py imports torch, which is not in the isolated environment" in advice
    paste(box, advice)
