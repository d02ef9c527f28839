"""What `run` adds to its summary."""

import sys

import pytest

from support import part, program, stray, toolkit


def said(box, *command, **keywords):
    result = box.cudashim("run", "--", *command, check=False, **keywords)
    return result.returncode, result.stderr[result.stderr.index("cudashim:") :]


@pytest.fixture(autouse=True)
def nvcc_on_path(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)


def test_an_ordinary_error_gets_no_diagnosis(box):
    box.write("config.h", "#define NO_SPARSE\n")
    skipped = "#ifndef NO_SPARSE\n#include <cusparse.h>\n#endif\n#if 0\n#include <npp.h>\n#endif\n// #include <cufft.h>"
    box.write("a.cu", f'#include "config.h"\n{skipped}\n#include <typo.h>\n')
    status, text = said(box, "nvcc", "-c", "a.cu", "-o", "a.o")
    assert status
    assert len(text.splitlines()) == 1


def test_a_library_that_is_not_installed(box):
    box.write("lib/api.h", "#ifndef API_H\n#define API_H\n#include <cusparse.h>\n#endif\n")
    box.write("a.cu", "#include <api.h>\n")
    status, text = said(box, "nvcc", "-Ilib", "-c", "a.cu", "-o", "a.o")
    assert status
    assert "lib/api.h needs <cusparse.h>" in text
    assert "libcusparse-dev from conda, nvidia-cusparse from pip" in text


def test_a_library_that_pytorchs_headers_need(box):
    box.write("a.cu", "#include <ATen/cuda/CUDAContextLight.h>\n")
    status, text = said(box, "nvcc", "-I", part("torch-2.14.1") / "torch/include", "-c", "a.cu")
    assert status
    assert "CUDAContextLight.h needs <cusparse.h>" in text


def test_only_one_diagnosis_and_only_after_a_failure(box):
    box.write("a.cu", "#include <cusparse.h>\n")
    command = ["nvcc", "-ccbin", program("clang++-22"), "-c", "a.cu"]
    status, text = said(box, *command)
    assert status
    assert "supports clang up to 20" in text
    assert "cusparse" not in text
    assert "supports clang" not in said(box, "sh", "-c", f"{' '.join(command)}; true")[1]


def test_a_failure_while_cmake_identifies_the_compiler(box):
    cuda = box.installer_layout(toolkit("13.0"))
    (cuda.include / "crt/host_config.h").unlink()
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\n")
    status, text = said(box, "cmake", "-B", "build", f"-DCMAKE_CUDA_COMPILER={cuda.nvcc}")
    assert status
    assert "needs <crt/host_config.h>" in text


def test_objects_from_before_are_pointed_out(box):
    box.write("a.cpp", "#include <cub/version.cuh>\n")
    (box.work / "build").mkdir()
    command = ["nvcc", "-isystem", box.conda_env(stray("QUIET")), "-MD", "-c", "a.cpp", "-o", "build/a.o"]
    box.write("build/Makefile", f"NVCC = {toolkit('13.0').nvcc}\n")
    box.run(*command)
    assert "1 object in the build tree was built against other CUDA headers" in (text := said(box, "true")[1])
    assert "`cudashim audit build`" in text
    assert "audit" not in said(box, *command)[1]


def test_missing_or_damaged_data_and_separate_trees_are_passed_over(box):
    box.write("a.cpp", "#include <cuda_runtime.h>\n")
    box.write("Makefile")
    for release in ("12.1", "13.0"):
        box.write(f"build-{release}/old.o")
        box.run(toolkit(release).nvcc, "-MD", "-c", "a.cpp", "-o", f"build-{release}/a.o")
    box.write("build/.ninja_deps", "damaged")
    assert "audit" not in said(box, "true")[1]


def test_it_does_not_load_rich(box):
    box.write("a.cu", "#include <cusparse.h>")
    command = [sys.executable, "-X", "importtime", "-m", "cudashim", "run", "--", "nvcc", "-c", "a.cu"]
    printed = box.run(*command, check=False).stderr
    assert "needs <cusparse.h>" in printed and "| rich" not in printed
