"""What `run` says after a compile or a link has failed. Each remedy is pasted, and the build then has to work."""

import os
import re
import sys
import tarfile

import pytest

from pasting import after_summary, commands_in, paste
from support import link_tree, part, program, toolkit

KERNEL = "__global__ void k() {}\n"
MAIN = "int main() {}\n"
SETUP = (
    "from setuptools import setup, Extension\nsetup(name='e', version='1', ext_modules=[Extension('e', %r, **%r)])\n"
)


@pytest.fixture(autouse=True)
def nvcc_on_path(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)


def conda_gxx(name):
    return part(name) / "bin/x86_64-conda-linux-gnu-g++"


def pip_wheel_of_sdist(box, files, **extension):
    """A command whose source tree is gone by the time that it ends."""
    sources = [name for name in files if name.endswith(".cpp")]
    for name, text in {**files, "setup.py": SETUP % (sources, extension)}.items():
        box.write(f"../e-1/{name}", text)
    with tarfile.open(box.work / "e-1.tar.gz", "w:gz") as archive:
        archive.add(box.root / "e-1", "e-1")
    box.environ["PYTHONPATH"] = part("torch-2.14.1")  # For its setuptools, which can make a wheel by itself.
    return [sys.executable, "-m", "pip", "wheel", "-q", "--no-build-isolation", "--no-index", "e-1.tar.gz"]


@pytest.mark.parametrize(
    "text",
    [
        '#include "config.h"\n#ifndef NO_SPARSE\n#include <cusparse.h>\n#endif\n#include <typo.h>',
        "int f() { return undeclared; }",
        "void g();\nint main() { g(); }",
    ],
    ids=["header", "compile", "link"],
)
def test_the_projects_own_error_gets_no_advice(box, text):
    box.write("config.h", "#define NO_SPARSE\n")
    box.write("a.cu", text)
    assert after_summary(box, "nvcc", "a.cu") == ""
    assert sorted(os.listdir(box.work)) == ["a.cu", "config.h"]


def test_the_projects_own_error_is_not_blamed_on_an_odd_shell(box):
    box.write("a.cu", "int f() { return undeclared; }")
    advice = after_summary(box, "nvcc", "-c", "a.cu", env={"CUDA_HOME": toolkit("12.1").root})
    assert commands_in(advice) == []


def test_a_replay_leaves_the_builds_files_alone(box):
    box.write("a.cpp", "int f() { return undeclared; }")
    box.write("a.o", "old")
    script = "g++ -MD -MF a.d -c a.cpp -o a.o; ls; exit 1"
    assert (
        box.cudashim("run", "--", "sh", "-c", script, check=False).stdout
        == box.run("sh", "-c", script, check=False).stdout
    )
    assert (box.work / "a.o").read_text() == "old"


def test_every_missing_library_is_named_at_once(box):
    box.write("lib/api.h", "#ifndef API_H\n#define API_H\n#include <cusparse.h>\n#include <cublas_v2.h>\n#endif\n")
    box.write("a.cu", "#include <api.h>\n")
    box.write("b.cu", "#include <cufft.h>\n")
    box.write("examples/c.cu", "#include <npp.h>\n")
    box.write("Makefile", "all: a.o b.o\n%.o: %.cu\n\tnvcc -Ilib -c $<\n")
    advice = after_summary(box, "make")
    assert "lib/api.h needs <cusparse.h>" in advice
    assert "Install cuSPARSE, cuBLAS and cuFFT:" in advice
    assert len(commands_in(advice)) == 2


def test_a_library_that_pytorchs_headers_need(box):
    link_tree(part("torch-2.14.1") / "torch/include/ATen/cuda", box.root / "include/ATen/cuda")
    box.write("a.cu", "#include <ATen/cuda/CUDAContextLight.h>\n")
    assert "CUDAContextLight.h needs <cusparse.h>" in after_summary(box, "nvcc", "-I../include", "-c", "a.cu")


def test_probes_that_fail_are_not_the_cause(box):
    box.write("conftest.cu", "#include <cusparse.h>\n")
    box.write("tmpabcdef/check.cu", "#include <cusparse.h>\n")
    box.write("a.cu", KERNEL)
    script = "nvcc -E conftest.cu; nvcc -E tmpabcdef/check.cu; nvcc -E a.cu"
    assert after_summary(box, "sh", "-c", f"{script}; false") == ""
    assert after_summary(box, "sh", "-c", script, status=0) == ""


def test_a_failure_while_cmake_identifies_the_compiler(box):
    cuda = box.installer_layout(toolkit("13.0"))
    (cuda.include / "crt/host_config.h").unlink()
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\n")
    assert "needs <crt/host_config.h>" in after_summary(
        box, "cmake", "-B", "build", f"-DCMAKE_CUDA_COMPILER={cuda.nvcc}"
    )


@pytest.mark.parametrize("way", ["g++", "nvcc", "pip"])
def test_uint32_t_with_gcc_13(box, way):
    gxx = conda_gxx("conda-gcc")
    files = {"a.cpp": "#include <string>\nuint32_t count;\n"}
    box.write("a.cpp", files["a.cpp"])
    box.run("g++-12", "-fsyntax-only", "a.cpp")
    box.environ.update(CC=gxx, CXX=gxx)
    command = {
        "g++": lambda: [gxx, "-c", "a.cpp"],
        "nvcc": lambda: ["nvcc", "-ccbin", gxx, "-x", "cu", "-c", "a.cpp"],
        "pip": lambda: pip_wheel_of_sdist(box, files),
    }[way]()
    advice = after_summary(box, *command)
    assert "a.cpp uses uint32_t without including <cstdint>" in advice
    paste(box, advice)


@pytest.mark.parametrize("way", ["make", "pip"])
def test_cxx17_against_pytorchs_cxx20_headers(box, way):
    # The check is at the top of the real header, and the rest of it would take half a minute.
    real = (part("torch-2.14.1") / "torch/include/ATen/ATen.h").read_text()
    header = box.write("../site-packages/torch/include/ATen/ATen.h", re.search(r"#if .*202002L.*\n.*\n#endif", real)[0])
    files, include = {"a.cpp": "#include <ATen/ATen.h>\n"}, str(header.parent.parent)
    box.write("a.cpp", files["a.cpp"])
    box.write("Makefile", f"a.o:\n\tg++ -std=c++17 -I{include} -c a.cpp\n")
    flags = {"include_dirs": [include], "extra_compile_args": ["-std=c++17"]}
    advice = after_summary(box, *(["make"] if way == "make" else pip_wheel_of_sdist(box, files, **flags)))
    assert "ATen.h needs C++20, and the build asks for C++17" in advice
    paste(box, advice)


@pytest.mark.parametrize(("flag", "text"), [("-std=c++20", ""), ("-std=c++17", "#include <filesystem>\n")])
def test_a_gcc_that_is_too_old(box, flag, text):
    box.write("a.cpp", text)
    box.environ["CXX"] = conda_gxx("conda-gcc-7")
    advice = after_summary(box, "sh", "-c", f"$CXX {flag} -c a.cpp")
    assert "(gcc 7." in advice
    paste(box, advice)


@pytest.mark.parametrize("theirs", [0, 1])
def test_a_link_against_the_other_string_abi(box, theirs):
    box.write("lib.cpp", "#include <string>\nnamespace lib { void greet(const std::string &) {} }\n")
    box.write(
        "a.cpp", '#include <string>\nnamespace lib { void greet(const std::string &); }\nint main() { lib::greet(""); }'
    )
    box.run("g++", f"-D_GLIBCXX_USE_CXX11_ABI={theirs}", "-shared", "-fPIC", "lib.cpp", "-o", "libgreet.so")
    env = {"CXXFLAGS": f"-w -D_GLIBCXX_USE_CXX11_ABI={1 - theirs}"}
    advice = after_summary(box, "sh", "-c", "g++ $CXXFLAGS a.cpp -L. -lgreet", env=env)
    assert f"libgreet.so was built with _GLIBCXX_USE_CXX11_ABI={theirs}" in advice and "lib::greet" in advice
    paste(box, advice, env=env)


def test_a_link_names_every_missing_library(box):
    part("cuda-13.0")  # It has cuRAND.
    box.write("a.cpp", MAIN)
    advice = after_summary(box, "nvcc", "a.cpp", "-lcublas", "-lcusparse", "-lcurand")
    assert "The link needs -lcublas and -lcusparse, which" in advice
    assert after_summary(box, "nvcc", "a.cpp", "-lmine") == ""


@pytest.mark.parametrize(("text", "flags"), [("#include <cuda_runtime.h>\n", []), ("", ["-lcudart"])])
def test_a_build_that_names_no_toolkit(box, text, flags):
    box.write("a.cpp", text + MAIN)
    advice = after_summary(box, "g++", "a.cpp", *flags)
    assert "names no CUDA toolkit" in advice
    paste(box, advice)


def test_objects_that_a_newer_nvcc_left(box):
    box.write("a.cu", KERNEL + MAIN)
    box.write("Makefile", "a: a.o\n\tnvcc -arch=sm_80 a.o -o a\na.o:\n\tnvcc -arch=sm_80 -dc a.cu\n")
    box.run("make", "a.o")
    box.prepend_path(toolkit("12.1").nvcc.parent)
    advice = after_summary(box, "make")
    assert "a.o was compiled by another release of CUDA" in advice
    paste(box, advice)


@pytest.mark.parametrize(("victim", "evidence"), [("$$", "passes when run again"), ("$PPID", "ended without a word")])
def test_a_compiler_that_is_killed(box, victim, evidence):
    """gcc runs its steps through the wrapper, which once kills the step or the driver, as the kernel would."""
    box.write("step", f'#!/bin/sh\n[ -e killed ] && exec "$@"\ntouch killed\nkill -9 {victim}\n', executable=True)
    box.write("a.cpp")
    box.write("Makefile", "a.o:\n\tg++ -wrapper ./step -c a.cpp -o a.o\n")
    advice = after_summary(box, "make", "-j", "8")
    assert evidence in advice and "memory" in advice
    assert commands_in(advice)[-1] == "cudashim run -- make -j1"
    paste(box, advice)


@pytest.mark.needs("ccache")
def test_a_failure_beneath_a_cache(box):
    box.write("a.cpp", "#include <cuda_runtime.h>\n")
    assert "names no CUDA toolkit" in after_summary(box, "ccache", "g++", "-c", "a.cpp", "-o", "a.o")
    box.write("a.cpp", "int f() { return undeclared; }")
    assert after_summary(box, "ccache", "g++", "-c", "a.cpp", "-o", "a.o") == ""


def test_only_the_last_failure_counts(box):
    box.write("trying.cpp", "#include <cuda_runtime.h>\n")
    box.write("a.cpp", "int f() { return undeclared; }")
    assert after_summary(box, "sh", "-c", "g++ -c trying.cpp; sleep 0.3; g++ -c a.cpp") == ""


def test_a_compiler_that_runs_out_of_memory(box):
    box.write("a.cpp", "#include <array>\nconstexpr std::array<char, 1 << 26> a{1};\n#include <regex>\n")
    assert "ran out of memory" in after_summary(box, "sh", "-c", "g++ -wrapper prlimit,--as=90000000 -c a.cpp")


@pytest.mark.parametrize(
    ("release", "text", "flag", "cause", "other"),
    [
        ("13.0", "int f(cudaDeviceProp p) { return p.clockRate; }", "-O0", "clockRate, which CUDA 13 removed", "12.9"),
        ("13.0", KERNEL, "-arch=sm_70", "which CUDA 13.0 has dropped", "12.9"),
        ("12.1", KERNEL, "-arch=sm_103", "which CUDA 12.1 predates", "12.9"),
    ],
)
def test_a_project_that_needs_another_release(box, release, text, flag, cause, other):
    box.prepend_path(toolkit(release).nvcc.parent, toolkit(other).nvcc.parent)
    box.write("a.cu", text)
    advice = after_summary(box, "nvcc", flag, "-c", "a.cu")
    assert cause in advice
    assert commands_in(advice) == [f"cudashim run --toolkit {other} -- nvcc {flag} -c a.cu"]
    paste(box, advice)


def test_a_header_that_nvtx_has_moved(box):
    cuda = box.installer_layout(toolkit("13.0"))
    link_tree(part("torch-2.14.1") / "nvidia/cu13/include/nvtx3", cuda.include / "nvtx3")
    box.write("a.cpp", "#include <nvToolsExt.h>\n")
    advice = after_summary(box, "g++", "-I", cuda.include, "-c", "a.cpp")
    assert "has only as <nvtx3/nvToolsExt.h>" in advice
    paste(box, advice)


def test_a_cudnn_that_the_build_does_not_search(box):
    box.environ["PYTHONPATH"] = part("torch-2.14.1")
    box.write("cudashim.toml", 'disable = ["environment-parts"]')
    box.write("a.cpp", "#include <cudnn.h>\nint f() { return cudnnGetVersion(); }\n")
    advice = after_summary(box, "g++", "-I", toolkit("13.0").include, "-shared", "-fPIC", "a.cpp", "-lcudnn")
    assert "nvidia/cudnn, which has cuDNN" in advice
    paste(box, advice)


def test_an_nvcc_without_a_host_compiler(box):
    box.write("a.cu")
    env = {"NVCC_CCBIN": "/nowhere/g++"}
    advice = after_summary(box, "nvcc", "-E", "a.cu", env=env)
    assert "there is no /nowhere/g++" in advice and len(advice.splitlines()) == 3
    paste(box, advice, env=env)


def test_the_command_is_repeated_word_for_word(box):
    box.write("a.cpp", "#include <cuda_runtime.h>\n")
    name = "it's $(touch oops) \x1b.o"
    paste(box, after_summary(box, "g++", "-E", "a.cpp", "-o", name))
    assert sorted(os.listdir(box.work)) == ["a.cpp", name]


def test_a_build_that_goes_well_loads_no_diagnosis_and_none_loads_rich(box):
    box.write("a.cu", "#include <cusparse.h>")
    command = [sys.executable, "-X", "importtime", "-m", "cudashim", "run", "--"]
    printed = box.run(*command, "nvcc", "-c", "a.cu", check=False).stderr
    assert "needs <cusparse.h>" in printed and "| rich" not in printed
    assert "diagnosis.checks" not in box.run(*command, program("true")).stderr
