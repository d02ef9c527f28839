"""Links get the libraries of the toolkit whose headers they were built with, in any layout."""

import re

import pytest

from support import CUDASHIM, RUN, link_tree, logged, part, program, toolkit

RUNTIME_USER = "#include <cuda_runtime.h>\nint main() { cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); }\n"
KERNEL = "__global__ void k() {}\n"
LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld-19"}


def fails_then_links(box, rule, *command, error="cannot find -l", env=None):
    """By the launcher, by a shim and under `run`; and not with the rule switched off. Returns the dynamic section."""
    assert error in box.run(*command, check=False, env=env).stderr
    assert rule in box.cudashim("explain", "--", *command, env=env).stdout
    shimmed = {**(env or {}), "PATH": f"{box.shims()}:{box.environ['PATH']}"}
    box.run(*([] if "/" not in str(command[0]) else [CUDASHIM]), *command, env=shimmed)
    assert f"cudashim: {rule}: " in box.run(*RUN, *command, env=env).stderr
    dynamic = box.run("readelf", "-d", "a.out").stdout
    assert "stubs" not in dynamic and "/cudashim/" not in dynamic
    box.write("cudashim.toml", f'disable = ["{rule}"]')
    assert error in box.cudashim(*command, check=False, env=env).stderr
    (box.work / "cudashim.toml").unlink()
    return dynamic


def compiled(box, cuda, text=RUNTIME_USER):
    box.run("g++", "-c", "-fPIC", "-I", cuda.include, box.write("m.cpp", text))
    return "m.o"


@pytest.mark.parametrize("linker", LINKERS)
def test_the_drivers_stub_is_the_last_resort(box, linker):
    cuda = box.installer_layout(toolkit("12.9"))
    box.write("bin/README")
    (box.work / f"bin/ld.{linker}").symlink_to(program(LINKERS[linker]))
    command = [
        "g++",
        "-Bbin",
        f"-fuse-ld={linker}",
        compiled(box, cuda, "#include <cuda.h>\nint main() { cuInit(0); }"),
    ]
    command += ["-L", cuda.root / "lib64", "-lcuda"]
    assert "libcuda.so.1" in fails_then_links(box, "driver-stub", *command, error="-lcuda")

    # A real driver wins: by its link, which needs no repair, or as in a container, by its versioned name alone.
    box.write("driver/README")
    box.run(
        "gcc",
        "-shared",
        box.write("d.c", "int cuInit() { return 0; }"),
        "-Wl,-soname,real",
        "-o",
        "driver/libcuda.so.1",
    )
    box.cudashim(*command, env={"LD_LIBRARY_PATH": box.work / "driver"})
    assert "[real]" in box.run("readelf", "-d", "a.out").stdout
    (box.work / "driver/libcuda.so").symlink_to("libcuda.so.1")
    box.cudashim(*command, env={"LIBRARY_PATH": "driver", "CUDASHIM_LOG": "log"})
    assert not (box.work / "log").exists()


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_conda_prefix_has_no_lib64(box, compiler):
    cuda = toolkit("12.9")
    program(compiler)
    command = [compiler, compiled(box, cuda), f"-L{cuda.root}/lib64", "-lcudart"]
    assert "libcudart.so.12" in fails_then_links(box, "toolkit-libraries", *command)


def test_pips_toolkit_links_with_nvcc(box):
    command = [toolkit("wheels").nvcc, box.write("m.cu", KERNEL + RUNTIME_USER)]
    fails_then_links(box, "toolkit-libraries", *command)
    box.cudashim(*command, "-rdc=true", "-cudart", "shared")
    assert "libcudart.so.13" in box.run("readelf", "-d", "a.out").stdout


def test_pips_toolkit_has_only_versioned_libraries(box):
    cuda = toolkit("wheels")
    command = ["g++", "-shared", compiled(box, cuda), f"-L{cuda.lib}", "-lcudart", "-lnvrtc", "-Wl,-rpath,/kept"]
    assert re.search(r"libcudart.so.13.*\[/kept\]", fails_then_links(box, "toolkit-libraries", *command), re.S)


@pytest.mark.parametrize("way", ["run", "shims"])
def test_cmake_on_pips_toolkit(box, way):
    box.prepend_path(toolkit("wheels").root / "bin")
    box.write("m.cu", KERNEL + RUNTIME_USER)
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\nadd_executable(m m.cu)")
    build = ["sh", "-c", "rm -rf b; /usr/bin/cmake -GNinja -Bb && ninja -Cb"]
    assert box.run(*build, check=False).returncode
    if way == "shims":
        box.prepend_path(box.cudashim("shims").stdout.strip())
    box.run(*(RUN if way == "run" else []), *build)
    box.run("b/m")


@pytest.mark.parametrize(
    "link",
    [
        "g++ -L{other} -L{own} -lcudart",
        "g++ -L{other} -lcudart",
        "g++ {other}/libcudart.so",
        "nvcc -L{other} -cudart shared",
    ],
)
def test_the_runtime_comes_from_the_release_that_compiled(box, link):
    own, other = toolkit("12.9"), toolkit("13.0")
    box.prepend_path(own.root / "bin")
    box.run("nvcc", "-c", "-Xcompiler", "-fPIC", box.write("m.cu", KERNEL + RUNTIME_USER))
    compiler, *flags = link.format(own=own.lib, other=other.lib).split()
    command = [compiler, "-shared", "m.o", *flags, "-Xlinker", f"-rpath={other.lib}", "-o", "m.so"]
    load = ["python3", "-c", "import ctypes; ctypes.CDLL('./m.so')"]
    box.run(*command)
    assert "cudaGetDeviceProperties_v2" in box.run(*load, check=False).stderr
    assert "matching-libraries: libcudart" in box.run(*RUN, *command).stderr
    box.run(*load)


def test_the_objects_own_release_outranks_the_shells(box):
    used, stale = toolkit("12.1"), toolkit("13.0")
    box.run(used.nvcc, "-c", box.write("m.cu", KERNEL + RUNTIME_USER))
    env = {"CUDASHIM_TOOLKIT": stale.root, "CUDASHIM_LOG": "log"}
    box.cudashim("g++", "m.o", f"-L{used.lib}", "-lcudart", env=env)
    assert not (box.work / "log").exists()


def test_a_header_fix_brings_the_library_along(box):
    """The environment has another release's runtime, whole, and no compiler."""
    cuda, env = box.installer_layout(toolkit("12.9")), box.conda_env(toolkit("13.0").include).parent
    link_tree(toolkit("13.0").lib, env / "lib")
    script = f"g++ -I{env}/include -I{cuda.include} -c m.cpp && g++ m.o -L{env}/lib -L{cuda.lib} -lcudart"
    box.write("m.cpp", RUNTIME_USER)
    box.run("sh", "-c", script)
    box.run(*RUN, "sh", "-c", script)
    assert "libcudart.so.12" in box.run("readelf", "-d", "a.out").stdout
    box.run("./a.out")


def test_condas_linker_finds_what_the_libraries_need(box):
    cuda = box.installer_layout(toolkit("12.9"))
    compat = part("conda-python-3.9") / "compiler_compat"
    box.run(
        "gcc",
        "-shared",
        box.write("n.c", "int cuInit(); int n() { return cuInit(0); }"),
        f"-L{cuda.lib}/stubs",
        "-lcuda",
        "-o",
        "libn.so",
    )
    objects = compiled(box, cuda, RUNTIME_USER + 'extern "C" int n();\nint used = n();')
    command = ["gcc", "-B", compat, objects, "-L.", "-ln", f"-L{cuda.lib}", "-lcudart"]
    fails_then_links(box, "library-dependencies", *command, error="needed by")


def test_a_library_that_only_the_environment_has(box):
    cuda, wheels = toolkit("13.0"), part("torch-2.14.1")
    source = box.write("m.cu", "#include <cusparse.h>\nint main() { cusparseHandle_t h; cusparseCreate(&h); }")
    command = [cuda.nvcc, source, "-lcusparse"]
    dynamic = fails_then_links(box, "environment-parts", *command, error="cusparse.h", env={"PYTHONPATH": wheels})
    assert "libcusparse.so.12" in dynamic


@pytest.mark.quick
@pytest.mark.parametrize("library", ["cudart", "cuda"])
def test_a_probe_that_names_no_toolkit_fails_as_before(box, library):
    cuda = toolkit("13.0")
    box.prepend_path(cuda.root / "bin")
    command = ["gcc", box.write("conftest.c", "int main(void) { return 0; }"), f"-l{library}"]
    env = {"CUDA_HOME": cuda.root, "LIBRARY_PATH": None}
    assert (
        box.run(*RUN, *command, env=env, check=False).returncode
        == box.run(*command, env=env, check=False).returncode
        == 1
    )


def test_a_link_that_works_is_passed_on_as_it_is(box):
    cuda = toolkit("12.9")
    box.run(*RUN, cuda.nvcc, box.write("m.cu", RUNTIME_USER), "-lcurand", "-lcuda", env={"CUDASHIM_LOG": "log"})
    (record,) = logged(box.work / "log")
    assert record["command"] == record["argv"]
