"""Each build system builds the wrong program alone, and the right one under `run`."""

import os
import re
import sys

import pytest

import projects
from projects import example
from support import EXAMPLE, LOUD_PROGRAM, SCRIPTS, logged, missing, output, program, stray, toolkit

pytestmark = pytest.mark.needs("make")
STRAY_VERSION = 101501


@pytest.fixture(params=["pip's", "the system's"])
def cmake(request):
    path = str(SCRIPTS / "cmake") if request.param == "pip's" else "/usr/bin/cmake"
    return path if os.path.exists(path) else missing(path)


def versions(box, executable):
    return set(map(int, re.findall(r"(\d+) in", box.run(executable).stdout)))


def fails_then_passes(box, script, executable, cuda):
    failed = box.run("sh", "-c", script, check=False)
    assert "stray CUB" in output(failed)
    result = box.cudashim("run", "--", "sh", "-c", script)
    assert versions(box, executable) == {cuda.cub_version}
    assert "escaped" not in result.stderr
    return result


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_by_launcher(box, cuda, cmake, generator):
    example(box)
    launchers = [f"-DCMAKE_{language}_COMPILER_LAUNCHER=cudashim" for language in ("C", "CXX", "CUDA")]
    for tree, options, expected in [("plain", [], STRAY_VERSION), ("fixed", launchers, cuda.cub_version)]:
        box.run(cmake, "-G", generator, "-B", tree, *options)
        box.run(cmake, "--build", tree)
        assert versions(box, f"{tree}/example") == {expected}


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_with_an_environment_that_fails_loudly(box, generator):
    cuda = toolkit("12.1")
    box.prepend_path(box.shims(), cuda.root / "bin")
    box.write("main.cu", LOUD_PROGRAM)
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CUDA)", "add_executable(main main.cu)"]
    box.write("CMakeLists.txt", "\n".join([*lines, f"target_include_directories(main PRIVATE {stray('OLD')})"]))
    box.run("cmake", "-G", generator, "-Bbuild")
    assert "texture" in output(box.run("cmake", "--build", "build", env={"CUDASHIM_DISABLE": 1}, check=False))
    box.run("cmake", "--build", "build")
    assert box.run("build/main").stdout == str(cuda.cub_version)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_cmake_tree_already_configured_without_cudashim(box, cuda, cmake, generator):
    example(box, guarded=True)
    script = f"test -d build || {cmake} -G '{generator}' -B build; {cmake} --build build"
    assert "2 compiles seen, 2 fixed" in fails_then_passes(box, script, "build/example", cuda).stderr


def test_a_tree_whose_host_compiler_is_named_by_its_full_path(box, cuda):
    example(box, guarded=True)
    script = "cmake -GNinja -Bbuild -DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++ && cmake --build build"
    fails_then_passes(box, script, "build/example", cuda)


@pytest.mark.parametrize("project", projects.PROGRAMS[2:], ids=lambda project: project.__name__)
def test_the_other_build_systems(box, cuda, project):
    example(box, guarded=True)
    fails_then_passes(box, f"rm -rf build; {project(box, cuda)}", "installed/example", cuda)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_run_says_that_a_tree_which_it_configured_is_not_fixed_without_it(box, cuda, generator):
    example(box)
    configure = ["run", "--", "cmake", "-G", generator, "-B"]
    assert "cudashim: new needs fixes that last only under cudashim" in box.cudashim(*configure, "new").stderr
    assert "needs fixes" not in box.cudashim(*configure, "kept", "-DCMAKE_CUDA_COMPILER_LAUNCHER=cudashim").stderr
    assert box.cudashim(*configure, "kokkos", "-DKokkos_DIR=/").stderr.endswith("Build it under `run` or `env`\n")
    (box.environ["POLLUTED"] / "cub").unlink()
    for name in ("thrust", "cuda", "nv"):
        (box.environ["POLLUTED"] / name).unlink()
    assert "needs fixes" not in box.cudashim(*configure, "clean").stderr


def test_a_project_that_sets_its_own_launcher(box, cuda):
    example(box, guarded=True)
    own = box.write("own", '#!/bin/sh\necho "$*" >> "$0.log"; exec "$@"', executable=True)
    settings = "".join(f"set(CMAKE_{language}_COMPILER_LAUNCHER {own})\n" for language in ("CXX", "CUDA"))
    box.write("CMakeLists.txt", (EXAMPLE / "CMakeLists.txt").read_text().replace("add_exe", settings + "add_exe"))
    fails_then_passes(box, "rm -rf build own.log; cmake -GNinja -Bbuild && cmake --build build", "build/example", cuda)
    assert "sum.cu" in (box.work / "own.log").read_text()


@pytest.mark.parametrize(
    "nvcc",
    ["NVCC = nvcc", "NVCC = {root}/bin/nvcc", "NVCC ?= nvcc", "NVCC = {root}/bin/nvcc -ccbin /usr/bin/g++"],
)
def test_make(box, cuda, nvcc):
    example(box, guarded=True)
    rules = "example: sum.cu host.cpp\n\t$(NVCC) -I$(POLLUTED) $^ -o $@\n"
    box.write("Makefile", f"{nvcc.format(root=cuda.root)}\n{rules}")
    fails_then_passes(box, "make", "./example", cuda)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("way", ["run", "launcher"])
def test_scikit_build_core_under_build_isolation(box, cuda, installer, way):
    example(box, guarded=True)
    projects.scikit_build_core(box, cuda)
    box.reach_package_index()
    install = [sys.executable, "-m", "pip"] if installer == "pip" else [program("uv"), "pip"]
    install += ["install", "--target", "installed", ".", *(["--python", sys.executable] * (installer == "uv"))]
    if way == "run":
        assert "stray CUB" in output(box.run(*install, check=False))
        box.cudashim("run", "--", *install)
    else:
        box.run(*install, env={f"CMAKE_{language}_COMPILER_LAUNCHER": "cudashim" for language in ("CXX", "CUDA")})
    assert versions(box, "installed/example") == {cuda.cub_version}


def test_cmakes_own_probes_are_left_alone(box, cuda):
    example(box)
    env = {"CUDAFLAGS": f"-isystem {box.environ['POLLUTED']}", "CUDASHIM_LOG": box.root / "log"}
    box.cudashim("run", "--", "cmake", "-Bbuild", env=env)
    probes = [record for record in logged(box.root / "log") if "CMakeCUDACompiler" in "".join(record["sources"])]
    assert len(probes) >= 2
    assert all(record["fixes"] == [] for record in probes)
