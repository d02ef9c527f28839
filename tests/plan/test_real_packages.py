"""Copies of CCCL and NVTX, laid out and named as their packages really ship them.

CUDASHIM_SURVEY=all surveys every release that the registries serve against every toolkit. It needs micromamba.
"""

import os
import subprocess
from pathlib import Path

import pytest

import survey
import testbed
from support import CUDASHIM, LOUD_PROGRAM, inside, link_tree, part, program, stray, toolkit
from survey import Copy, Nvcc, headers_read

WHOLE_SURVEY = os.environ.get("CUDASHIM_SURVEY") == "all"
ONE_OF_EACH_LAYOUT = ["old", "cccl-2.3", "new", "rmm", *testbed.LAYOUTS]
PYTORCH = ["torch-2.1.2", "torch-2.14.1"]
CUB = "cub/version.cuh"


def package(name):
    return part(testbed.part_name(name))


@pytest.fixture(scope="module")
def surveyed():
    """The first package that had each copy, by the copy's digest."""
    return {}


@pytest.mark.parametrize("name", ["old", *PYTORCH, *survey.every_release()] if WHOLE_SURVEY else ONE_OF_EACH_LAYOUT)
def test_what_compiles_alone_still_compiles_and_on_one_release(box, name, surveyed):
    if WHOLE_SURVEY:
        try:
            testbed.install(name)
        except subprocess.CalledProcessError:
            pytest.skip("the registry lists it, but it cannot be fetched")
    copy = Copy(package(name))
    assert copy.folders
    if WHOLE_SURVEY and surveyed.setdefault(copy.digest(), name) != name:
        pytest.skip("its headers are those of an earlier package")
    releases = survey.RELEASES if WHOLE_SURVEY else ["12.1", "13.0"]
    commands = [(release, flags) for release in releases for flags in copy.commands()]
    print(f"{name}: {len(commands)} commands")
    faults = [(release, flags, survey.fault(copy, Nvcc(box, release), flags)) for release, flags in commands]
    report = "\n".join(f"CUDA {release}, {flags[0]} x{len(flags) // 2}: {it}" for release, flags, it in faults if it)
    assert not report, report


@pytest.mark.parametrize("release", ["12.1", "13.5"])
def test_rapids_compiles_on_its_own_cccl_even_if_the_toolkits_is_newer(box, release):
    include = part("rmm") / "librmm/include"
    flags = [f"-I{include / folder}" for folder in ("", "rapids", "rapids/libcudacxx")]
    flags += [
        "-std=c++17",
        "-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE",
        f"-I{part('rmm')}/rapids_logger/include",
    ]
    source = box.write("main.cu", "#include <rmm/device_uvector.hpp>\nstatic_assert(CCCL_VERSION == 2007000);\n")
    assert Nvcc(box, release).shimmed(*flags, source, "-ptx", "-MD").stderr.count("cudashim:") == 0
    assert f"{include}/rapids/libcudacxx/cuda/stream_ref" in (box.work / "main.d").read_text()


def test_an_environments_cccl_2_3_is_an_upgrade_for_cuda_12_1(box):
    source = box.write("main.cu", LOUD_PROGRAM)
    Nvcc(box, "12.1").shimmed("-I", part("cccl-2.3") / "include", source, f"-L{toolkit('12.1').lib}")
    assert box.run("./a.out").stdout == "200302"


@pytest.mark.parametrize("holder", ["env", "librmm"])
def test_a_newer_nvtx_is_not_mixed_with_the_toolkits(box, holder):
    cuda = box.installer_layout(toolkit("12.9"))
    link_tree(package("nvidia-nvtx-cu12==12.8.90") / "site-packages/nvidia/nvtx/include", cuda.include)
    if holder == "env":  # Its old CUB makes cudashim put the toolkit first.
        newer = package("nvidia-nvtx==13.5.76") / "site-packages/nvidia/cu13/include"
        include = box.conda_env(newer, stray("OLD"))
    else:
        include = newer = package("librmm-cu13==26.10.0") / "site-packages/librmm/include"
    source = box.write("main.cu", "#include <nvtx3/nvToolsExt.h>\n#include <nvtx3/nvToolsExtPayload.h>\n")
    assert "NVTX_NULLPTR" in box.run(cuda.nvcc, "-I", cuda.include, "-I", include, "-c", source, check=False).stderr
    command = [CUDASHIM, cuda.nvcc, "-I", include]
    box.run(*command, "-c", source)
    nvtx = [path for path in headers_read(box.run(*command, "-M", source)) if "nvtx3" in path.parts]
    assert nvtx and all(inside(path, newer) for path in nvtx)
    assert inside(box.winner(CUB, *command), cuda.include)


@pytest.mark.parametrize("compiler", ["clang++-19", "nvcc"])
def test_debians_toolkit_gets_its_own_cub_whatever_cuda_home_says(box, compiler):
    debian = Nvcc(box, "11.8")
    words = debian.words
    if compiler != "nvcc":  # clang picks this path by itself on a machine that has no /usr/local/cuda.
        words = [program(compiler), "--cuda-path=/usr/lib/cuda", "--cuda-gpu-arch=sm_70", "--cuda-host-only"]
    source = box.write("main.cu", "#include <cub/version.cuh>\n")
    words = [*words, "-I", stray("OLD"), "-M", source]
    box.environ["CUDA_HOME"] = toolkit("12.9").root
    assert stray("OLD") / CUB in headers_read(box.run(*debian.around, *words))
    read = headers_read(box.run(*debian.around, CUDASHIM, *words))
    assert {Path("/usr/include", CUB), Path("/usr/include/cuda_runtime.h")} <= set(read)


def test_a_copy_that_declares_no_release_loses_with_a_warning(box):
    copy = package("cupy-cuda12x==12.3.0") / "site-packages/cupy/_core/include/cupy/cub"
    nvcc, words = Nvcc(box, "12.1"), ["-I", copy, "-M", box.write("main.cpp", "#include <cub/util_namespace.cuh>\n")]
    assert any(inside(path, copy) for path in headers_read(nvcc.alone(*words)))
    for _ in ("cold", "warm"):
        result = nvcc.shimmed(*words)
        assert not any(inside(path, copy) for path in headers_read(result))
        assert f"{copy} has a CCCL that declares no release" in result.stderr


def test_a_newer_cccl_keeps_the_nv_headers_in_the_directory_above_it(box):
    include = package("nvidia-cuda-cccl==13.2.86") / "site-packages/nvidia/cu13/include"
    command = [toolkit("12.1").nvcc, "-I", include, "-I", include / "cccl"]
    assert box.winner("nv/target", CUDASHIM, *command) == box.winner("nv/target", *command) == include / "nv/target"
