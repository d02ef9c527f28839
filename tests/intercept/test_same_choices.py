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
        "cmake -B build --toolchain forced.cmake",
    ],
)
def test_a_named_compiler_does_not_reset_the_tree(box, c_project, configure):
    preset = {"name": "mine", "binaryDir": "build", "cacheVariables": {"CMAKE_C_COMPILER": "gcc"}}
    box.write("CMakePresets.json", json.dumps({"version": 3, "configurePresets": [preset]}))
    box.write("forced.cmake", 'set(CMAKE_C_COMPILER gcc CACHE FILEPATH "" FORCE)')
    box.run("sh", "-c", f"{configure} -DKEPT=yes")
    for launcher in (RUN, []):
        box.run(*launcher, "sh", "-c", configure)
        assert "KEPT:UNINITIALIZED=yes" in (box.work / "build/CMakeCache.txt").read_text()


def test_naming_the_compiler_that_a_hooked_tree_already_has(box, c_project):
    box.run(*RUN, "cmake", "-Bbuild", "-DKEPT=yes")
    box.run(*RUN, "cmake", "-Bbuild", "-DCMAKE_C_COMPILER=cc")
    assert "KEPT:UNINITIALIZED=yes" in (box.work / "build/CMakeCache.txt").read_text()


@pytest.mark.parametrize(
    "configure",
    [
        "cmake -DCMAKE_PREFIX_PATH=$0",
        "PATH=$0/bin:$PATH cmake",
        "cmake -DCUDA_TOOLKIT_ROOT_DIR=$(dirname $(dirname $(command -v nvcc)))",
        "CUDA_PATH=$(dirname $(command -v nvcc))/.. cmake",
    ],
)
def test_find_cuda_finds_and_installs_the_same_toolkit(box, c_project, configure):
    on_path, other = (box.installer_layout(toolkit(release)).root for release in ("12.1", "13.0"))
    box.prepend_path(on_path / "bin")
    lines = [
        "find_package(CUDA REQUIRED)",
        "add_library(b SHARED a.c)",
        "target_link_libraries(b ${CUDA_CUDART_LIBRARY})",
    ]
    lines += ["set_target_properties(b PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)", "install(TARGETS b DESTINATION .)"]
    box.write("CMakeLists.txt", C_LIBRARY + "\n".join(lines))
    build = f"rm -rf b i; ({configure} -B b && cmake --build b && cmake --install b --prefix i) >&2"
    script = f"{build} && realpath $(readelf -d i/libb.so | sed -n 's/.*runpath: .//p' | tr -d ])"
    assert "installed-cuda" in same_output(box, "sh", "-c", script, other)
    assert b"/cudashim/" not in (box.work / "i/libb.so").read_bytes()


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
        '"$(readlink -f "$(command -v nvcc)")" --version',
        "ld --version",
    ],
)
def test_paths_derived_from_a_compilers_place(box, cuda, script):
    box.write("first/ld", "#!/bin/sh\necho mine", executable=True)
    box.prepend_path(box.work / "first", box.installer_layout(cuda).root / "bin")
    assert same_output(box, "sh", "-c", script)


@pytest.mark.parametrize("compiler", ["nvcc", "g++"])
def test_a_runpath_derived_from_a_compilers_place(box, cuda, compiler):
    box.write("m.cpp", "int main() {}")
    link = f"g++ m.cpp -Wl,-rpath=$(dirname $(dirname $(command -v {compiler})))/lib:$UNSET"
    assert "/lib:]" in same_output(box, "sh", "-c", f"{link} && readelf -d a.out | grep PATH")


def test_packages_are_not_found_by_way_of_the_shims(box, c_project):
    root = box.installer_layout(toolkit("13.0")).root
    for prefix in (box.root / "first", root):
        box.write(prefix / "lib/cmake/foo/foo-config.cmake")
    box.prepend_path(box.root / "first/bin", root / "bin")
    box.write("CMakeLists.txt", C_LIBRARY + "find_package(foo REQUIRED)")
    assert "/first/" in same_output(box, "sh", "-c", "rm -rf b; cmake -Bb >&2 && grep foo_DIR: b/CMakeCache.txt")


@pytest.mark.parametrize("arguments", [[], ["CUDA_HOME=/chosen"]])
def test_a_makefiles_own_defaults_still_choose_its_toolkit(box, cuda, arguments):
    defaults = "CUDA_HOME ?= /default\nCUDA_BIN_PATH ?= $(CUDA_HOME)/bin\nNVCC ?= $(CUDA_BIN_PATH)/nvcc\n"
    box.write("Makefile", f"{defaults}all:\n\t@echo $(NVCC)\n")
    assert same_output(box, "make", *arguments).endswith("/bin/nvcc\n")


@pytest.mark.parametrize(
    "makefile",
    [
        "include $(CURDIR)/sub/Makefile\nunused:\n\t$(CUDA_HOME)",
        "all:\n\t@echo $(or $(CUDA_HOME),/default)",
        "ROOT = /default\nifneq ($(CUDA_PATH),)\nROOT = $(CUDA_PATH)\nendif\nall:\n\t@echo $(ROOT)",
        "all:\n\t@: $(CUDA_HOME); $(MAKE) -s -C sub",
    ],
)
def test_other_ways_to_write_a_default(box, cuda, makefile):
    box.write("Makefile", makefile)
    box.write("sub/Makefile", "CUDA_HOME ?= /default\nall:\n\t@echo $(CUDA_HOME)")
    assert same_output(box, "make") == "/default\n"


@pytest.mark.parametrize(
    ("default", "value"), [("CUDA_HOME ?= /default", "$0"), ("", "$0"), ("-include a.d", "${CUDA_HOME:-$0}")]
)
def test_a_script_that_exports_the_same_root_for_make(box, cuda, default, value):
    box.write("Makefile", f"{default}\nall:\n\t@echo $(abspath $(CUDA_HOME))\n")
    assert same_output(box, "sh", "-c", f"export CUDA_HOME={value}; make", cuda.root) == f"{cuda.root}\n"


@pytest.mark.needs("autoconf")
@pytest.mark.parametrize("site", [None, "my.site"])
def test_a_configure_script_that_is_told_where_nvcc_is(box, cuda, site):
    other = box.write("other/nvcc", "#!/bin/sh", executable=True)
    checks = f"AC_ARG_VAR(NVCC, [])\nAC_PATH_PROG(NVCC, nvcc, no, {other.parent})\necho $NVCC $from_site >&3"
    box.write("configure.ac", f"AC_INIT(p, 1)\n{checks}\nAC_OUTPUT\n")
    box.write(site or "prefix/share/config.site", "from_site=read")
    box.run("autoconf")
    script = "./configure -C --prefix=$PWD/prefix 3>&1 >&2"
    assert same_output(box, "sh", "-c", script, env={"CONFIG_SITE": site}) == f"{other} read\n"


def test_meson_without_the_cuda_language_keeps_its_own_search(box, cuda):
    box.write("meson.build", "project('p', 'c')\nmessage('CUDA=' + dependency('cuda', required: false).version())")
    box.prepend_path(box.installer_layout(toolkit("12.1")).root / "bin")
    same_output(box, "sh", "-c", "rm -rf build; meson setup build | grep CUDA=")


def test_meson_follows_the_users_cuda_home(box, cuda):
    box.environ["CUDA_HOME"] = box.installer_layout(toolkit("12.1")).root
    box.write("meson.build", "project('p', 'cpp')\nmessage('CUDA=' + dependency('cuda').version())")
    for launcher, tree in [([], "plain"), (RUN, "hooked")]:
        printed = box.run(*launcher, program("meson"), "setup", tree).stdout
        assert "CUDA=12.1" in printed and "conflicting" not in printed
