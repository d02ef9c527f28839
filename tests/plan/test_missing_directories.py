"""A directory is missing or misplaced."""

import pytest

from support import CUDASHIM, Toolkit, inside, link_tree, part, program, toolkit


def fails_alone_and_finds(box, header, command, folder, suffix=".cpp"):
    assert header in box.run(*command, "-M", box.write(f"m{suffix}", f"#include <{header}>"), check=False).stderr
    assert inside(box.winner(header, CUDASHIM, *command, suffix=suffix), folder)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_cuda_13s_cccl_directory(box, compiler):
    cuda = toolkit("13.0")
    fails_alone_and_finds(box, "cuda/std/utility", [program(compiler), "-I", cuda.include], cuda.cccl)


def test_cuda_13s_cccl_directory_when_clang_compiles_cuda(box):
    cuda = box.installer_layout(Toolkit(part("cuda-13.0")))  # pip's lacks the cuRAND header that clang needs.
    command = [program("clang++-22"), f"--cuda-path={cuda.root}", "--cuda-gpu-arch=sm_90", "--cuda-host-only"]
    fails_alone_and_finds(box, "thrust/version.h", command, cuda.cccl, suffix=".cu")


def test_a_conda_prefix_as_cuda_home(box):
    cuda = toolkit("12.1")
    fails_alone_and_finds(box, "cuda_runtime_api.h", ["g++", "-I", cuda.root / "include"], cuda.include)


def test_the_hpc_sdks_math_libraries_of_the_same_version(box):
    sdk = box.root / "hpc_sdk"
    (sdk / "cuda").mkdir(parents=True)
    box.installer_layout(toolkit("13.0")).root.rename(sdk / "cuda/13.0")
    for release in ("12.9", "13.0"):
        header = sdk / f"math_libs/{release}/targets/x86_64-linux/include/cublas_v2.h"
        header.parent.mkdir(parents=True)
        header.touch()
    fails_alone_and_finds(box, "cublas_v2.h", [sdk / "cuda/13.0/bin/nvcc"], sdk / "math_libs/13.0")


def test_additions_go_last(box):
    link_tree(toolkit("13.0").cccl / "cub", box.work / "own/cub")
    command = [CUDASHIM, "g++", "-I", toolkit("13.0").include, "-idirafter", "own"]
    assert inside(box.winner("cub/version.cuh", *command), box.work)


def test_nothing_is_added_to_a_command_that_does_not_name_the_toolkit(box):
    source = box.write("m.c", "#include <cuda.h>")
    result = box.cudashim("gcc", "-c", source, env={"CUDASHIM_TOOLKIT": toolkit("13.0").root}, check=False)
    assert "cuda.h: No such file" in result.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_the_c_library_named_as_a_system_directory(box, compiler):
    command = [
        program(compiler),
        "-isystem",
        "/usr/include",
        "-c",
        box.write("m.cpp", "#include <cstdlib>\n#include <cmath>"),
    ]
    assert "stdlib.h" in box.run(*command, check=False).stderr
    assert box.cudashim(*command).stderr == ""


@pytest.mark.parametrize("through_shim", [False, True])
def test_nvcc_through_a_symlink(box, through_shim):
    link = box.work / "bin/nvcc"
    link.parent.mkdir()
    link.symlink_to(toolkit("13.0").nvcc)
    source = box.write("k.cu", "__global__ void k() {}")
    assert "cuda_runtime.h" in box.run(link, "-c", source, check=False).stderr
    box.prepend_path(box.shims(), link.parent)
    box.run(*(["nvcc"] if through_shim else [CUDASHIM, link]), "-c", source)
