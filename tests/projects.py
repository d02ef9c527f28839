"""The example program, as each build system builds and installs it. `$POLLUTED` is an environment's `include`."""

import sys

import testbed
from support import EXAMPLE, SCRIPTS, missing, part, program

GUARD = '#include <cub/version.cuh>\nstatic_assert(CUB_VERSION >= 200000, "stray CUB");\n'
INSTALL = "install(TARGETS example DESTINATION .)\n"
EXTENSION = """
import os, sys
from setuptools import setup
from torch.utils import cpp_extension as extensions

sources, includes, mode = ["kernel.cu", "host.cpp"], [os.environ["POLLUTED"]], sys.argv[1]
if mode == "jit":
    os.makedirs("jit", exist_ok=True)
    extensions.load("e", sources, extra_include_paths=includes, build_directory="jit", is_python_module=False)
else:
    setup(
        name="e",
        script_args=["build_ext", "install_lib", "-d", "installed"],
        ext_modules=[extensions.CUDAExtension("e", sources, include_dirs=includes)],
        cmdclass={"build_ext": extensions.BuildExtension.with_options(use_ninja=mode == "ninja")},
    )
"""


def example(box, guarded=False):
    """With `guarded`, it fails to build against the wrong CUB."""
    for name in ("sum.cu", "host.cpp"):
        box.write(name, GUARD * guarded + (EXAMPLE / name).read_text())
    box.write("CMakeLists.txt", (EXAMPLE / "CMakeLists.txt").read_text() + INSTALL)


def toolkit_with_libraries(box, cuda, wheels):
    """PyTorch also wants cuBLAS, cuSPARSE, cuSOLVER, cuFFT and NVTX in the toolkit."""
    cuda = box.installer_layout(cuda)
    for entry in [*wheels.glob("nvidia/*/include/*"), *wheels.glob("nvidia/*/lib/*.so.*")]:
        names = [entry.name, entry.name.partition(".so.")[0] + ".so"] if ".so." in entry.name else [entry.name]
        for link in (cuda.base / entry.parent.name / name for name in names):
            if not link.exists():
                link.symlink_to(entry)
    return cuda


def _cmake(command, generator):
    steps = [f"-G '{generator}' -B build", "--build build", "--install build --prefix installed"]
    return " && ".join(f"{command} {step}" for step in steps)


def cmake_with_ninja(box, cuda):
    return _cmake(SCRIPTS / "cmake", "Ninja")


def system_cmake_with_make(box, cuda):
    return _cmake(program("/usr/bin/cmake"), "Unix Makefiles")


def legacy_find_cuda(box, cuda):
    lines = ["cmake_minimum_required(VERSION 3.10)", "project(p CXX)", "find_package(CUDA REQUIRED)"]
    lines += ["include_directories($ENV{POLLUTED})", "cuda_add_executable(example sum.cu host.cpp)", INSTALL]
    box.write("CMakeLists.txt", "\n".join(lines))
    box.prepend_path(box.installer_layout(cuda).root / "bin")
    return _cmake("cmake", "Unix Makefiles")


def make(box, cuda):
    rules = "example: sum.o host.o\n\t$(NVCC) $^ -o $@\ninstall: example\n\tinstall -D $< installed/$<\n"
    rules += "%.o: %.cu\n\t$(NVCC) -I$(POLLUTED) -MD -c $<\n%.o: %.cpp\n\t$(CXX) -I$(POLLUTED) -I$(CUDA) -MD -c $<\n"
    box.write("Makefile", f"NVCC := $(shell which nvcc)\nCUDA = {cuda.include}\n{rules}")
    return "make install && make -n -B example > commands"


def meson(box, cuda):
    flags = f"['-I{box.environ['POLLUTED']}', '-I{cuda.include}']"
    target = f"executable('example', 'sum.cu', 'host.cpp', cpp_args: {flags}, cuda_args: {flags}, install: true)"
    box.write("meson.build", f"project('p', 'cpp', 'cuda')\n{target}")
    return f"{program('meson')} setup build --prefix $PWD/installed --bindir . && ninja -C build install"


def autotools_with_libtool(box, cuda):
    checks = "AC_PROG_CXX\nLT_INIT(disable-static)\nAC_PATH_PROG(NVCC, nvcc)\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT\n"
    box.write("configure.ac", f"AC_INIT(p, 1)\nAM_INIT_AUTOMAKE(foreign)\n{checks}")
    lines = ["lib_LTLIBRARIES = libhost.la", "libhost_la_SOURCES = host.cpp", "bin_PROGRAMS = example"]
    lines += ["example_SOURCES = sum.cu", "nodist_EXTRA_example_SOURCES = unused.cpp"]
    lines += [f"example_LDADD = libhost.la -L{cuda.lib} -lcudart_static", ".cu.o:\n\t$(NVCC) $(CPPFLAGS) -c $< -o $@\n"]
    box.write("Makefile.am", "\n".join(lines))
    program("libtoolize")
    box.run(program("autoreconf"), "-i")
    return (
        './configure CPPFLAGS="-isystem $POLLUTED" --prefix="$PWD/installed" --bindir="$PWD/installed" && make install'
    )


def scikit_build_core(box, cuda):
    backend = 'requires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"'
    box.write("pyproject.toml", f'[build-system]\n{backend}\n[project]\nname = "example"\nversion = "1"\n')
    if not (SCRIPTS / "pip").exists():
        missing("pip")
    options = "--no-index --no-build-isolation --config-settings=build-dir=build --target installed"
    return f"{sys.executable} -m pip install {options} ."


def torch_extension(box, cuda, mode="ninja"):
    wheels = part("torch-2.14.1")
    box.prepend_path(toolkit_with_libraries(box, cuda, wheels).root / "bin")
    box.write("kernel.cu", GUARD + "__global__ void k() {}")
    box.write("host.cpp", GUARD)
    box.environ.update(PYTHONPATH=wheels, TORCH_CUDA_ARCH_LIST="9.0")
    return f"{testbed.python_of('torch-2.14.1')} {box.write('build.py', EXTENSION)} {mode}"


# Each writes its build files, and returns the script that configures, builds and installs `installed/example`.
PROGRAMS = [
    cmake_with_ninja,
    system_cmake_with_make,
    legacy_find_cuda,
    make,
    meson,
    autotools_with_libtool,
    scikit_build_core,
]
