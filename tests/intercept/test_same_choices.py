"""`run` and `env` change what a compiler is given, and never what a build discovers or records."""

import json
import shutil

import pytest

import projects
from support import CUDASHIM, RUN, SCRIPTS, part, program, toolkit
from trees import contents, differences

pytestmark = pytest.mark.needs("make")
C_LIBRARY = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(a STATIC a.c)\n"


@pytest.mark.parametrize(
    "project", [*projects.PROGRAMS, projects.torch_extension], ids=lambda project: project.__name__
)
def test_the_build_and_install_trees_are_the_same(box, cuda, project):
    clean = box.conda_env(cuda.cccl, name="clean")  # With the CCCL that a host compile needs, as conda has it.
    (clean / "some_library.h").touch()
    box.environ.update(POLLUTED=clean, CMAKE_PREFIX_PATH=clean.parent, CCACHE_DISABLE="1", PYTHONHASHSEED="0")
    projects.example(box)
    script = project(box, cuda)
    sources = shutil.move(box.work, box.root / "sources")

    def built(*launcher):
        shutil.copytree(sources, box.work, symlinks=True)
        said = box.run(*launcher, "sh", "-ec", script).stderr
        assert not launcher or ("compiles seen" in said and "escaped" not in said)
        tree = contents(box.work)
        shutil.rmtree(box.work)
        return tree

    alone = built()
    assert any(name.startswith("installed/") for name in alone)
    different = differences(alone, built(*RUN), built)
    assert not different, "\n".join(different)


@pytest.fixture
def c_project(box):
    box.write("a.c", "int a(void) { return 1; }")
    box.write("CMakeLists.txt", C_LIBRARY)


def same_output(box, script, **options):
    expected = box.run("sh", "-ec", script, **options).stdout
    assert box.run(*RUN, "sh", "-ec", script, **options).stdout == expected
    assert box.run("bash", "-c", 'eval "$(cudashim env)"; sh -ec "$0"', script, **options).stdout == expected
    return expected


@pytest.mark.quick
def test_only_the_hook_and_our_own_variables_are_added(box, cuda):
    def variables(*launcher):
        return set(box.run(*launcher, "env", "-0").stdout.split("\0"))

    assert variables() < variables(*RUN)
    assert {item.partition("=")[0] for item in variables(*RUN) - variables()} == {
        "LD_PRELOAD",
        "CUDASHIM_HOOK",
        "CUDASHIM_RUN",
    }


@pytest.mark.parametrize("target", ["all-gcc", "nvcc", "cc"])
def test_an_argument_that_ends_like_a_compiler(box, cuda, target):
    box.write("k.cu", projects.GUARD)
    box.write("Makefile", f"{target}:\n\tnvcc -I$(POLLUTED) -M k.cu >/dev/null && nvcc -I$(POLLUTED) -ptx k.cu\n")
    assert "stray CUB" in box.run("make", target, check=False).stderr
    box.run(*RUN, "make", target)
    # Without `run`, make is left alone, and the user is told.
    launched = box.cudashim("make", target, check=False)
    assert "stray CUB" in launched.stderr and "use `cudashim run -- make ...`" in launched.stderr


def test_a_directory_that_ends_like_a_compiler(box, c_project):
    box.write("meson.build", "project('p', 'c')")
    box.write("src/clang/CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)")
    box.run(*RUN, program("meson"), "setup", "build-gcc")
    (box.work / "b").mkdir()
    box.run(*RUN, "cmake", "../src/clang", cwd=box.work / "b")
    assert (box.work / "build-gcc/build.ninja").exists() and (box.work / "b/CMakeCache.txt").exists()


@pytest.mark.quick
@pytest.mark.parametrize(
    "words", [["-I/project/src/cc", "-c", "a.c"], ["-I", "/usr/bin/cc", "-c", "a.c"], ["../src/clang"]]
)
def test_a_launcher_before_an_unknown_compiler(box, words):
    assert box.cudashim(box.recorder("mpicc"), *words).stdout.splitlines() == words


@pytest.mark.parametrize(
    "script",
    [
        "make -s",
        'echo "${CUDA_HOME:-$OTHER}/bin/nvcc"',
        'PATH="$OTHER/bin:/usr/bin:/bin"; unset CUDA_HOME; command -v nvcc',  # As `module purge; module load` do.
    ],
)
def test_a_builds_own_choice_of_toolkit(box, cuda, script):
    other = box.environ["OTHER"] = toolkit("12.1").root
    box.write("config.mak", "CUDA_HOME ?= $(OTHER)\nNVCC ?= $(CUDA_HOME)/bin/nvcc\n")
    box.write("Makefile", "include config.mak\nall:\n\t@echo $(NVCC)\n")
    box.write("v.cu", "#include <cub/version.cuh>\nCUB_VERSION")
    assert same_output(box, script) == f"{other}/bin/nvcc\n"
    preprocessed = box.run(*RUN, "sh", "-c", f"$({script}) -I$POLLUTED -E v.cu").stdout
    assert preprocessed.split()[-1] == str(toolkit("12.1").cub_version)


def test_cmake_still_prefers_the_nvcc_beside_the_c_compiler(box):
    """As with a distribution's /usr/bin/nvcc, while a newer one is first on PATH."""
    box.write("usr/bin/nvcc", f'#!/bin/sh\nexec {toolkit("12.1").nvcc} "$@"\n', executable=True)
    box.write("usr/bin/c++", '#!/bin/sh\nexec /usr/bin/c++ "$@"\n', executable=True)
    box.prepend_path(toolkit("13.0").root / "bin", box.work / "usr/bin")
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)")
    assert "NVIDIA 12.1" in same_output(box, "rm -rf b; cmake -GNinja -Bb | grep 'CUDA compiler identification'")


def test_a_project_that_swaps_its_compiler_by_a_launcher(box, cuda):
    """Kokkos does: its launcher gets its own wrapper and the C++ compiler, and then the command."""
    box.write(
        "launch", '#!/bin/sh\nwrapper=$1; test "$2" = "$3" || exit 9; shift 3; exec "$wrapper" "$@"', executable=True
    )
    box.write("wrapper", '#!/bin/sh\nexec nvcc -forward-unknown-to-host-compiler -x cu "$@"', executable=True)
    box.write("k.cpp", projects.GUARD + "__global__ void k() {}")
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CXX)", "if(CMAKE_CXX_COMPILER_LAUNCHER)"]
    lines += ['message(FATAL_ERROR "no other launcher may be set")', "endif()", "include_directories($ENV{POLLUTED})"]
    launch = "${CMAKE_SOURCE_DIR}/launch ${CMAKE_SOURCE_DIR}/wrapper ${CMAKE_CXX_COMPILER}"
    lines += [f'set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "{launch}")', "add_library(k OBJECT k.cpp)"]
    box.write("CMakeLists.txt", "\n".join(lines))
    box.run(*RUN, "cmake", "-GNinja", "-Bb")
    assert "stray CUB" in box.run("ninja", "-Cb", check=False).stdout
    box.run(*RUN, "ninja", "-Cb")


def test_a_projects_default_launcher_runs(box, c_project):
    own = box.write("own", '#!/bin/sh\necho ran; exec "$@"', executable=True)
    box.write(
        "CMakeLists.txt", C_LIBRARY.replace("add_lib", f'set(CMAKE_C_COMPILER_LAUNCHER {own} CACHE STRING "")\nadd_lib')
    )
    assert same_output(box, "rm -rf b; cmake -GNinja -Bb >&2; ninja -Cb | grep ran") == "ran\n"


@pytest.mark.parametrize(
    "configure",
    ["cmake -B build -DCMAKE_C_COMPILER=gcc", "cmake --preset mine", "cmake -B build -DROOT=$(dirname $(which nvcc))"],
)
def test_a_tree_can_be_configured_with_and_without_run_in_turn(box, cuda, c_project, configure):
    preset = {"name": "mine", "binaryDir": "build", "cacheVariables": {"CMAKE_C_COMPILER": "gcc"}}
    box.write("CMakePresets.json", json.dumps({"version": 3, "configurePresets": [preset]}))
    box.run(*RUN, "sh", "-c", f"{configure} -DKEPT=yes")
    for launcher in ([], RUN):
        box.run(*launcher, "sh", "-c", configure)
        cache = (box.work / "build/CMakeCache.txt").read_text()
        assert "KEPT:UNINITIALIZED=yes" in cache and "share/cudashim" not in cache


@pytest.mark.needs("clang-19")
def test_names_that_a_makefile_derives_from_its_compiler(box):
    box.write("Makefile", "all:\n\t@$(CC)++ -dumpversion; echo $(dir $(CC))llvm-config\n")
    assert same_output(box, "CC=/usr/lib/llvm-19/bin/clang make").endswith("\n/usr/lib/llvm-19/bin/llvm-config\n")


def test_libtool_with_a_space_in_the_home(box, cuda):
    (box.root / "a home").mkdir()
    box.environ["HOME"] = box.root / "a home"
    projects.example(box)
    box.run(*RUN, "sh", "-c", projects.autotools_with_libtool(box, cuda))
    assert box.run("installed/example").stdout.count(str(cuda.cub_version)) == 2
    assert "cudashim/" not in (box.work / "libtool").read_text().replace(str(cuda.root), "")


def test_a_version_managers_shim_that_falls_back_to_the_system(box):
    """pyenv's takes its own directory off PATH to find the next program, and leaves it on for that one."""
    script = '#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed "s|${0%/*}:||g") command -v cmake)" "$@"\n'
    box.prepend_path(box.write("pyenv/cmake", script, executable=True).parent)
    assert same_output(box, "cmake --version", timeout=60).startswith("cmake version")


def test_a_cmake_workflow_with_clang_by_its_path(box, cuda):
    box.write("m.cpp", projects.GUARD)
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(p CXX)", "add_library(m OBJECT m.cpp)"]
    box.write(
        "CMakeLists.txt", "\n".join([*lines, "include_directories($ENV{POLLUTED})", "set(CMAKE_CXX_STANDARD 17)"])
    )
    settings = {"CMAKE_CXX_COMPILER": program("clang++-19"), "CMAKE_CXX_STANDARD": "17"}
    presets = {
        "version": 6,
        "configurePresets": [{"name": "p", "binaryDir": "b", "cacheVariables": settings}],
        "buildPresets": [{"name": "p", "configurePreset": "p"}],
        "workflowPresets": [{"name": "p", "steps": [{"type": step, "name": "p"} for step in ("configure", "build")]}],
    }
    box.write("CMakePresets.json", json.dumps(presets))
    workflow = [SCRIPTS / "cmake", "--workflow", "--preset", "p"]
    assert "stray CUB" in box.run(*workflow, check=False).stderr
    box.run(*RUN, *workflow)


@pytest.mark.parametrize(
    "command", ["{gcc} -isystem {include}", "{nvcc} -ccbin x86_64-conda-linux-gnu-c++", "{nvcc} -ccbin {gcc}"]
)
def test_condas_compilers_however_they_are_named(box, cuda, command):
    gcc = part("conda-gcc") / "bin/x86_64-conda-linux-gnu-c++"
    box.prepend_path(gcc.parent)
    box.write("m.cpp", projects.GUARD + "static_assert(__GNUC__ == 13);")
    script = command.format(gcc=gcc, nvcc=cuda.nvcc, include=cuda.include) + " -I $POLLUTED -c m.cpp"
    assert "stray CUB" in box.run("sh", "-c", script, check=False).stderr
    assert box.run(CUDASHIM, "run", "--", "sh", "-c", script).stderr.startswith("cudashim: 1 compile seen, 1 fixed")
