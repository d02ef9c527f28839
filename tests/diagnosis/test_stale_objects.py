"""`run` never exits 0 having linked an object that was built against the wrong headers."""

import os
import sys

import pytest

from support import RUN, stray, toolkit

pytestmark = pytest.mark.needs("make")
PART = "#include <thrust/version.h>\nint {}() {{ return THRUST_VERSION; }}\n"
MAIN = (
    '#include <cstdio>\n#include <thrust/version.h>\nint old();\nint main() { printf("%d %d", old(), THRUST_VERSION); }'
)


@pytest.fixture
def flags(box):
    box.write("old.cpp", PART.format("old"))
    box.write("main.cpp", MAIN)
    box.write("plain.cpp", "int plain;")
    return (
        f"-isystem {box.conda_env(stray('QUIET'))} -isystem {toolkit('13.0').include} -isystem {toolkit('13.0').cccl}"
    )


def half_built(box, flags, folder=".", extra="", clean="clean:\n\trm -f program main.o old.o plain.o *.a\n"):
    link = (
        f"program: main.o libold.a\n\t$(CXX) main.o {extra} -L. -lold -o $@\nlibold.a: old.o plain.o\n\tar rc $@ $^\n"
    )
    box.write(f"{folder}/Makefile", f"VPATH = {box.work}\nCXXFLAGS = {flags}\n{link}{clean}")
    box.run("make", "-C", folder, "libold.a")


def is_right(box, program="./program"):
    return box.run(program).stdout == f"{toolkit('13.0').cub_version} {toolkit('13.0').cub_version}"


@pytest.mark.parametrize("depfiles", ["-MD", "-MMD, where the stray directory comes by -I"])
def test_just_the_wrong_objects_are_rebuilt(box, flags, depfiles):
    half_built(box, f"{flags} -MD" if depfiles == "-MD" else flags.replace("-isystem", "-I", 1) + " -MMD")
    if depfiles != "-MD":
        (box.work / "plain.o").unlink()
    result = box.run(*RUN, "make")
    assert is_right(box)
    assert "1 object had been built against other CUDA headers" in result.stderr
    assert ("plain.cpp" in result.stdout) == (depfiles != "-MD")
    assert "old.cpp" not in box.run(*RUN, "make").stdout


def test_a_tree_that_only_the_build_knows_of(box, flags):
    half_built(box, f"{flags} -MD", folder=box.root / "elsewhere")
    assert "runs once more" in box.run(*RUN, "sh", "-c", "cd ../elsewhere && make").stderr
    assert is_right(box, box.root / "elsewhere/program")


def test_a_cmake_tree(box, flags):
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CXX)", "add_library(old old.cpp plain.cpp)"]
    box.write(
        "CMakeLists.txt", "\n".join([*lines, "add_executable(program main.cpp)", "target_link_libraries(program old)"])
    )
    box.run("sh", "-c", "cmake -GNinja -Bbuild && ninja -C build old", env={"CXXFLAGS": flags})
    assert "plain.cpp" not in box.run(*RUN, "ninja", "-C", "build").stdout
    assert is_right(box, "build/program")


@pytest.mark.parametrize("depfiles", ["-MMD", ""])
@pytest.mark.parametrize("has_clean", [True, False])
def test_without_data_it_stops_until_the_tree_is_cleaned(box, flags, depfiles, has_clean):
    half_built(box, f"{flags} {depfiles}", **({} if has_clean else {"clean": ""}))
    for _ in range(2):  # The second time, make has nothing left to do.
        result = box.run(*RUN, "make", check=False)
        assert result.returncode == 1 and "old.o" in result.stderr
    remedy = result.stderr.splitlines()[-1]
    assert ("make -C . clean" in remedy) == has_clean
    box.run("sh", "-c", remedy)
    box.run(*RUN, "make")
    assert is_right(box)
    box.cudashim("audit", ".")


def test_a_build_that_was_interrupted_after_its_last_fix(box, flags):
    half_built(box, flags)
    box.run(*RUN, "make", "main.o")
    assert box.run(*RUN, "make", check=False).returncode == 1


@pytest.mark.parametrize("has_source", [False, True])
def test_a_prebuilt_object_does_not_block_the_build(box, flags, has_source):
    box.run("g++", "-c", box.write("vendor/blob.cpp", "int blob;"), "-o", "vendor/blob.o")
    if not has_source:
        (box.work / "vendor/blob.cpp").unlink()
    half_built(box, f"{flags} -MD", extra="vendor/blob.o")
    if has_source:  # Only a clean shows that nothing remakes it.
        box.run("sh", "-c", box.run(*RUN, "make", check=False).stderr.splitlines()[-1])
    box.run(*RUN, "make")
    assert is_right(box) and (box.work / "vendor/blob.o").exists()


def test_a_build_that_needs_no_fix_is_not_stopped(box, flags):
    half_built(box, flags.split(" ", 2)[2])
    before = (box.work / "old.o").stat().st_mtime_ns
    box.run(*RUN, "make")
    assert is_right(box) and (box.work / "old.o").stat().st_mtime_ns == before


def test_a_dry_run_marks_nothing(box, flags):
    half_built(box, f"{flags} -MD")
    assert "would be rebuilt" in box.cudashim("run", "--dry-run", "--", "make").stderr
    assert box.run("./program").stdout == "101501 101501"


def test_an_extension_that_setuptools_takes_for_up_to_date(box, flags):
    extension = f"Extension('e', ['old.cpp'], extra_compile_args={flags.split()})"
    box.write("setup.py", f"from setuptools import Extension, setup\nsetup(name='e', ext_modules=[{extension}])")
    build = [sys.executable, "setup.py", "build_ext", "--inplace"]
    load = [sys.executable, "-c", "import ctypes, glob; print(ctypes.CDLL(glob.glob('./e.*.so')[0])._Z3oldv())"]
    box.run(*build)
    assert box.run(*load).stdout == "101501\n"
    box.run("touch", "-d", "1 minute", *box.work.glob("e.*.so"))  # As if both builds ended within one second.
    box.run(*RUN, *build)
    assert box.run(*load).stdout == f"{toolkit('13.0').cub_version}\n"
    assert "no compile was seen" in box.run(*RUN, *build).stderr


def test_an_object_that_is_built_again_without_run_is_no_longer_trusted(box, flags):
    half_built(box, f"{flags} -MD")
    box.run(*RUN, "make")
    os.unlink(box.work / "old.o")
    box.run("make")
    assert not is_right(box)
    box.run(*RUN, "make")
    assert is_right(box)


def test_audit_shows_a_copy_that_comes_in_by_a_header_which_the_toolkit_lacks(box):
    source = box.write("a.cpp", "#include <cub/version.cuh>\n#include <cub/retired.cuh>\n")
    env = box.conda_env()
    box.write(env / "cub/version.cuh", "#undef CUB_VERSION\n#define CUB_VERSION 101501\n")
    box.write(env / "cub/retired.cuh", '#include "version.cuh"\n')
    box.cudashim("run", "--", toolkit("13.0").nvcc, "-I", env, "-MD", "-c", source)
    assert box.cudashim("audit", ".", check=False).returncode == 1
