"""`--with-cuda`, for configure scripts that never get the toolkit's flags."""

import pytest

from support import CUDASHIM, program, toolkit

INNER = """AC_INIT(inner, 1)
AC_PROG_CC
AC_PROG_CPP
AC_CHECK_HEADERS(cuda.h)
AC_CHECK_LIB(cuda, cuInit)
AC_CHECK_LIB(cudart, cudaGetDeviceCount)
AC_OUTPUT
"""
OUTER = "AC_INIT(outer, 1)\nAC_CONFIG_SUBDIRS(inner)\nAC_OUTPUT\n"


@pytest.fixture
def full_toolkit(box):
    cuda = toolkit("12.9")
    box.prepend_path(cuda.root / "bin")
    return cuda


@pytest.mark.parametrize(
    ("words", "policy", "answer"),
    [
        ([], "", "no"),
        ([CUDASHIM, "run", "--"], "", "no"),
        ([CUDASHIM, "run", "--with-cuda", "--"], "", "yes"),
        ([CUDASHIM, "run", "--"], "with_cuda = true", "yes"),
        (["bash", "-c", 'eval "$(cudashim env --with-cuda)"; $0'], "", "yes"),
    ],
)
def test_a_nested_configure(box, full_toolkit, words, policy, answer):
    box.write("configure.ac", OUTER)
    box.write("inner/configure.ac", INNER)
    box.write("cudashim.toml", policy)
    box.run(program("autoreconf"), "-i")
    printed = box.run(*words, "./configure").stdout
    for check in ("cuda.h", "cuInit in -lcuda", "cudaGetDeviceCount in -lcudart"):
        assert f"checking for {check}... {answer}" in printed


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_stubs_link_and_never_reach_the_runpath(box, full_toolkit, compiler):
    box.write("m.c", "#include <cuda.h>\nint main(void) { return cuInit(0); }")
    name = program(compiler).rpartition("/")[2]
    box.cudashim(
        "run", "--with-cuda", "--", "sh", "-ec", f"{name} -Werror -c m.c; {name} -Werror m.o -lcuda -Wl,-rpath,/x"
    )
    dynamic = box.run("readelf", "-d", "a.out").stdout
    assert "libcuda.so.1" in dynamic
    assert "runpath: [/x]" in dynamic


def test_the_builds_own_header_and_library_come_first(box, full_toolkit):
    box.write("own/cuda.h", "int mine(void);")
    box.run("gcc", "-shared", box.write("own.c", "int mine(void) { return 0; }"), "-o", "own/libcudart.so")
    box.write("m.c", "#include <cuda.h>\nint main(void) { return mine(); }")
    env = {"C_INCLUDE_PATH": "own", "LIBRARY_PATH": "own"}
    box.cudashim("run", "--with-cuda", "--", "gcc", "-Werror", "m.c", "-lcudart", env=env)
    assert (box.work / "a.out").exists()


def test_without_a_toolkit(box):
    result = box.cudashim("run", "--with-cuda", "--", "true", env={"CUDASHIM_TOOLKIT": "/usr/share"}, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("command", ["gcc a.h", "gcc -x c-header a.h -o a.pch", "cpp a.h", "/usr/bin/gcc -M a.h"])
def test_jobs_that_link_nothing(box, full_toolkit, command):
    box.write("a.h", "#include <cuda.h>")
    assert "cuda.h" in box.run("sh", "-c", command, check=False).stderr
    assert box.cudashim("run", "--with-cuda", "--", "sh", "-c", command).stderr.startswith("cudashim: 1 compile seen")
