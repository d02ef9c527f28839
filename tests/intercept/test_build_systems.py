"""Each build system builds the wrong program alone, and the right one under `run`."""

import os
import re
import shutil
import sys

import pytest

from support import CUDASHIM, EXAMPLE, LOUD_PROGRAM, SCRIPTS, logged, missing, output, program, stray, toolkit

pytestmark = pytest.mark.needs("make")
STRAY_VERSION = 101501
# The example, except that it fails to build against the wrong CUB.
GUARD = '#include <cub/version.cuh>\nstatic_assert(CUB_VERSION >= 200000, "stray CUB");\n'


@pytest.fixture(params=["pip's", "the system's"])
def cmake(request):
    path = str(SCRIPTS / "cmake") if request.param == "pip's" else "/usr/bin/cmake"
    return path if os.path.exists(path) else missing(path)


def example(box, guarded=False):
    for name in ("CMakeLists.txt", "sum.cu", "host.cpp"):
        box.write(name, (GUARD if guarded and name != "CMakeLists.txt" else "") + (EXAMPLE / name).read_text())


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


def test_compilers_named_without_a_path_do_not_reset_the_tree(box, cuda, cmake):
    example(box)
    box.prepend_path(os.path.dirname(cmake), cuda.root / "bin")
    configure = "cmake -B build -DCMAKE_CXX_COMPILER=g++ -D CMAKE_CUDA_COMPILER:FILEPATH=nvcc"
    box.run("sh", "-c", f"{configure} -DKEPT=yes")
    for launcher in ([CUDASHIM, "run", "--"], []):
        box.run(*launcher, "sh", "-c", configure)
        assert "KEPT:UNINITIALIZED=yes" in (box.work / "build/CMakeCache.txt").read_text()


def test_a_fresh_tree_keeps_building_outside_run(box, cuda, cmake):
    example(box)
    box.cudashim("run", "--", cmake, "-GNinja", "-Bbuild")
    shutil.rmtree(box.home / ".cache")
    other_nvcc = box.write("other/nvcc", "#!/bin/sh\nexit 1", executable=True)
    box.run(cmake, "--build", "build", env={"PATH": f"{other_nvcc.parent}:{SCRIPTS}:/usr/bin:/bin"})
    assert versions(box, "build/example") == {cuda.cub_version}
    assert b"/cudashim/" not in (box.work / "build/example").read_bytes()


def test_a_project_that_sets_its_own_launcher(box, cuda):
    example(box, guarded=True)
    own = box.write("own", '#!/bin/sh\necho "$*" >> "$0.log"; exec "$@"', executable=True)
    settings = "".join(f"set(CMAKE_{language}_COMPILER_LAUNCHER {own})\n" for language in ("CXX", "CUDA"))
    box.write("CMakeLists.txt", (EXAMPLE / "CMakeLists.txt").read_text().replace("add_exe", settings + "add_exe"))
    fails_then_passes(box, "rm -rf build own.log; cmake -GNinja -Bbuild && cmake --build build", "build/example", cuda)
    assert "sum.cu" in (box.work / "own.log").read_text()


def test_an_existing_launcher_is_chained_behind_ours(box, cuda):
    own = box.write("own", '#!/bin/sh\nshift; echo "$*" >> "$0.log"; exec "$@"', executable=True)
    example(box)
    env = {"CMAKE_CUDA_COMPILER_LAUNCHER": f"{own};--option", "CUDACXX": cuda.nvcc}
    box.cudashim("run", "--", "sh", "-c", "cmake -GNinja -Bbuild && cmake --build build", env=env)
    (line,) = [line for line in (box.work / "own.log").read_text().splitlines() if "sum.cu" in line]
    assert "include/cccl" in line or "/views/" in line


def test_legacy_find_cuda(box, cuda):
    example(box, guarded=True)
    lines = ["cmake_minimum_required(VERSION 3.10)", "project(p CXX)", "find_package(CUDA REQUIRED)"]
    lines += ["include_directories($ENV{POLLUTED})", "cuda_add_executable(example sum.cu host.cpp)"]
    box.write("CMakeLists.txt", "\n".join(lines))
    box.prepend_path(box.installer_layout(cuda).root / "bin")
    fails_then_passes(box, "rm -rf build; cmake -Bbuild && cmake --build build", "build/example", cuda)


@pytest.mark.parametrize(
    "nvcc",
    ["NVCC = nvcc", "NVCC = {root}/bin/nvcc", "NVCC ?= nvcc", "NVCC = {root}/bin/nvcc -ccbin /usr/bin/g++"],
)
def test_make(box, cuda, nvcc):
    example(box, guarded=True)
    rules = "example: sum.cu host.cpp\n\t$(NVCC) -I$(POLLUTED) $^ -o $@\n"
    box.write("Makefile", f"{nvcc.format(root=cuda.root)}\n{rules}")
    fails_then_passes(box, "make", "./example", cuda)


def test_a_makefile_that_finds_the_toolkit_from_nvccs_place(box, cuda):
    box.prepend_path(box.installer_layout(cuda).root / "bin")
    box.write("m.cpp", "#include <cuda_runtime.h>\nint main() { cudaFree(0); }")
    link = "-Wl,-rpath,$(ROOT)/lib64 -lcudart_static"
    root = "ROOT := $(shell dirname $(shell dirname $(shell which nvcc)))"
    box.write("Makefile", f"{root}\nall:\n\tg++ m.cpp -I$(ROOT)/include -g -L$(ROOT)/lib64 {link}\n")
    box.cudashim("run", "--", "make")
    assert b"/cudashim/" not in (box.work / "a.out").read_bytes()


def test_a_stale_tree_beside_the_one_being_built_is_not_blamed(box, cuda):
    example(box)
    build = "gcc -E - </dev/null && cmake -GNinja -B$0 && ninja -C$0"
    box.run("sh", "-c", build, "build-stale")
    assert "audit" not in box.cudashim("run", "--", "sh", "-c", build, "build").stderr


@pytest.mark.parametrize("system", ["cmake", "meson"])
def test_a_program_linked_to_the_runtime_gets_the_real_toolkits_path(box, cuda, system):
    root = box.installer_layout(cuda).root
    box.prepend_path(root / "bin")
    box.write("m.cpp", "#include <cuda_runtime.h>\nint main() { cudaFree(0); }")
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CXX)", "find_package(CUDAToolkit REQUIRED)"]
    box.write("CMakeLists.txt", "\n".join([*lines, "add_executable(m m.cpp)", "target_link_libraries(m CUDA::cudart)"]))
    runtime = "dependency('cuda', modules: ['cudart'], static: false)"
    box.write("meson.build", f"project('p', 'cpp', 'cuda')\nexecutable('m', 'm.cpp', dependencies: {runtime})")
    if not (root / "lib64/libcudart.so").exists():
        missing("a toolkit with libcudart.so")
    configure = "cmake -GNinja -Bbuild" if system == "cmake" else "meson setup build"
    box.cudashim("run", "--", "sh", "-c", f"{configure} && ninja -C build")
    assert b"libcudart.so" in (box.work / "build/m").read_bytes()
    assert b"/cudashim/" not in (box.work / "build/m").read_bytes()


def test_meson(box, cuda):
    example(box, guarded=True)
    arguments = f"['-I{box.environ['POLLUTED']}', '-I{cuda.include}']"
    box.write(
        "meson.build",
        f"project('p', 'cpp', 'cuda')\n"
        f"executable('example', 'sum.cu', 'host.cpp', cpp_args: {arguments}, cuda_args: {arguments})",
    )
    fails_then_passes(box, f"test -d build || {program('meson')} setup build; ninja -C build", "build/example", cuda)


def test_autotools(box, cuda):
    example(box, guarded=True)
    box.write(
        "configure.ac",
        "AC_INIT(p, 1)\nAM_INIT_AUTOMAKE(foreign)\nAC_PROG_CXX\n"
        "AC_PATH_PROG(NVCC, nvcc)\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT\n",
    )
    box.write(
        "Makefile.am",
        "bin_PROGRAMS = example\nexample_SOURCES = host.cpp sum.cu\n"
        f"example_LDADD = -L{cuda.lib} -lcudart_static\n.cu.o:\n\t$(NVCC) $(CPPFLAGS) -c $< -o $@\n",
    )
    box.run(program("autoreconf"), "-i")
    fails_then_passes(box, './configure CPPFLAGS="-isystem $POLLUTED" && make', "./example", cuda)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("way", ["run", "launcher"])
def test_scikit_build_core_under_build_isolation(box, cuda, installer, way):
    example(box, guarded=True)
    box.write("CMakeLists.txt", (EXAMPLE / "CMakeLists.txt").read_text() + "install(TARGETS example DESTINATION .)\n")
    backend = 'requires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"'
    box.write("pyproject.toml", f'[build-system]\n{backend}\n[project]\nname = "example"\nversion = "1"\n')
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
