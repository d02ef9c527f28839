"""The hooks do not change which compiler, toolkit or tools a working build chooses."""

import json
import os

import pytest

from support import CUDASHIM, missing, part, program, toolkit

pytestmark = pytest.mark.needs("make")
RUN = [CUDASHIM, "run", "--"]
C_LIBRARY = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(a STATIC a.c)\n"


@pytest.fixture
def c_project(box):
    """For the system's cmake, which unlike pip's is not behind a script."""
    if not os.path.exists("/usr/bin/cmake"):
        missing("/usr/bin/cmake")
    box.prepend_path("/usr/bin")
    box.write("a.c", "int a(void) { return 1; }")
    box.write("CMakeLists.txt", C_LIBRARY)


def same_output(box, *command, **options):
    expected = box.run(*command, **options).stdout
    assert box.run(*RUN, *command, **options).stdout == expected
    assert box.run("bash", "-c", 'eval "$(cudashim env)"; "$@"', "bash", *command, **options).stdout == expected
    return expected


def test_cmake_as_the_command_itself(box, c_project):
    box.run(*RUN, "cmake", "-B", "build")
    assert "1 compile seen" in box.run(*RUN, "cmake", "--build", "build").stderr


@pytest.mark.parametrize(
    "configure",
    [
        "cmake -B build -DCMAKE_C_COMPILER=gcc",
        "cmake -B build -D CMAKE_C_COMPILER:FILEPATH=$(command -v gcc)",
        "cmake --preset mine",
    ],
)
def test_a_named_compiler_does_not_reset_the_tree(box, c_project, configure):
    preset = {"name": "mine", "binaryDir": "build", "cacheVariables": {"CMAKE_C_COMPILER": "gcc"}}
    box.write("CMakePresets.json", json.dumps({"version": 3, "configurePresets": [preset]}))
    box.run("sh", "-c", f"{configure} -DKEPT=yes")
    for launcher in (RUN, []):
        box.run(*launcher, "sh", "-c", configure)
        assert "KEPT:UNINITIALIZED=yes" in (box.work / "build/CMakeCache.txt").read_text()


def test_cmake_finds_the_archiver_of_a_compiler_that_is_off_path(box, c_project):
    box.environ["CC"] = part("conda-gcc") / "bin/x86_64-conda-linux-gnu-cc"
    script = "cmake -B $0 -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON && cmake --build $0"
    for launcher, tree in [([], "plain"), (RUN, "hooked")]:
        box.run(*launcher, "sh", "-c", script, tree)
        assert "conda-linux-gnu-gcc-ar" in (box.work / tree / "CMakeFiles/a.dir/link.txt").read_text()


def test_a_launcher_that_starts_with_env(box, c_project):
    own = box.write("own", '#!/bin/sh\necho "$CC" > "$0.log"; exec "$@"', executable=True)
    env = {"CMAKE_C_COMPILER_LAUNCHER": f"env;CC=/some/gcc;{own}"}
    box.run(*RUN, "sh", "-c", "cmake -B build && cmake --build build", env=env)
    assert (box.work / "own.log").read_text() == "/some/gcc\n"


@pytest.mark.parametrize(
    "script",
    [
        'head -1 "$(command -v nvcc | sed s,/bin/nvcc,,)/include/cuda.h"',
        '"$(dirname "$(command -v nvcc)")/ptxas" --version',
        '"$(dirname "$(command -v gcc)")/ar" --version',
        "ld --version",
    ],
)
def test_paths_derived_from_a_compilers_place(box, cuda, script):
    box.write("first/ld", "#!/bin/sh\necho mine", executable=True)
    box.prepend_path(box.work / "first", box.installer_layout(cuda).root / "bin")
    assert same_output(box, "sh", "-c", script)


@pytest.mark.parametrize("arguments", [[], ["CUDA_HOME=/chosen"]])
def test_a_makefiles_own_defaults_still_choose_its_toolkit(box, cuda, arguments):
    defaults = "CUDA_HOME ?= /default\nCUDA_BIN_PATH ?= $(CUDA_HOME)/bin\nNVCC ?= $(CUDA_BIN_PATH)/nvcc\n"
    box.write("Makefile", f"{defaults}all:\n\t@echo $(NVCC)\n")
    assert same_output(box, "make", *arguments).endswith("/bin/nvcc\n")


@pytest.mark.parametrize(("default", "value"), [("CUDA_HOME ?= /default", "$0"), ("", "$0"), ("", "${CUDA_HOME:-$0}")])
def test_a_script_that_exports_the_same_root_for_make(box, cuda, default, value):
    box.write("Makefile", f"{default}\nall:\n\t@echo $(abspath $(CUDA_HOME))\n")
    assert same_output(box, "sh", "-c", f"export CUDA_HOME={value}; make", cuda.root) == f"{cuda.root}\n"


@pytest.mark.needs("autoconf")
def test_a_configure_script_that_is_told_where_nvcc_is(box, cuda):
    other = box.write("other/nvcc", "#!/bin/sh", executable=True)
    box.write("configure.ac", f"AC_INIT(p, 1)\nAC_PATH_PROG(NVCC, nvcc, no, {other.parent})\n")
    box.run("autoconf")
    assert str(other) in same_output(box, "./configure")


def test_meson_follows_the_users_cuda_home(box, cuda):
    box.environ["CUDA_HOME"] = box.installer_layout(toolkit("12.1")).root
    box.write("meson.build", "project('p', 'cpp')\nmessage('CUDA=' + dependency('cuda').version())")
    for launcher, tree in [([], "plain"), (RUN, "hooked")]:
        printed = box.run(*launcher, program("meson"), "setup", tree).stdout
        assert "CUDA=12.1" in printed and "conflicting" not in printed
