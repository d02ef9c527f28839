"""`--toolkit`, on real toolkits, compilers and PyTorch. Each situation first fails without it."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from support import CUDASHIM, link_tree, output, part, toolkit

RELEASE = """
#include <cstdio>
#include <cuda_runtime.h>
__global__ void kernel() {}
int main() { std::printf("%d.%d %d", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, CUDART_VERSION); }
"""
HOST = """
#include <cuda.h>
#include <cuda_runtime.h>
int main(int count, char **) {
  int version;
  CUdeviceptr memory;
  if (count > 1) cuMemAlloc(&memory, 1), cuMemcpyHtoD(memory, &version, 1), cudaRuntimeGetVersion(&version);
}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(p LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(release release.cu)
add_executable(host host.cpp)
target_link_libraries(host CUDA::cudart CUDA::cuda_driver)
"""
BUILD_WITH_CMAKE = ["sh", "-ec", "rm -rf b; cmake -GNinja -Bb >&2; cmake --build b >&2; b/release"]
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="ext", ext_modules=[CUDAExtension("ext", ["ext.cu"])], cmdclass={"build_ext": BuildExtension})
"""
# PyTorch's own headers would take a minute. These are the ones of the toolkit that they include.
EXTENSION = """
#include <Python.h>
#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>
__global__ void kernel() {}
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ext"};
PyMODINIT_FUNC PyInit_ext() {
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "cuda", __CUDACC_VER_MAJOR__);
  PyModule_AddIntConstant(module, "gcc", __GNUC__);
  return module;
}
"""
BUILD_EXTENSION = ["python", "setup.py", "-q", "build_ext", "--inplace"]


@pytest.fixture
def project(bare):
    for name, text in {"release.cu": RELEASE, "host.cpp": HOST, "CMakeLists.txt": CMAKE}.items():
        bare.write(name, text)


@pytest.fixture
def extension(bare):
    bare.write("setup.py", SETUP)
    bare.write("ext.cu", EXTENSION)
    bare.environ["TORCH_CUDA_ARCH_LIST"] = "8.0"


def imported(bare):
    return bare.run("venv/bin/python", "-c", "import torch, ext; print(ext.cuda, ext.gcc)").stdout.split()


def nvcc_release(bare, *options):
    result = bare.cudashim("run", "--offline", *(options or ["--toolkit", "auto"]), "--", "nvcc", "--version")
    return re.search(r"release (\S+),", result.stdout)[1]


def test_a_toolkit_whose_bin_is_not_on_path(bare, project):
    cuda = bare.installer_layout(toolkit("12.9"))
    bare.place(cuda, "cuda")
    bare.write("Makefile", "all:\n\t@nvcc -arch=sm_80 release.cu && ./a.out\n")
    assert "nvcc: " in bare.run("make", check=False).stderr
    result = bare.auto("make")
    assert result.stdout == "12.9 12090"
    assert result.stderr.startswith("cudashim: using CUDA 12.9 at /usr/local/cuda; no nvcc was on PATH\n")


def test_a_toolkit_without_the_drivers_stub_gets_one(bare, project):
    cuda = bare.installer_layout(toolkit("12.9"))
    (cuda.lib / "stubs/libcuda.so").unlink()
    bare.place(cuda, "cuda")
    assert "CUDA::cuda_driver" in bare.run(*BUILD_WITH_CMAKE, env={"CUDACXX": cuda.nvcc}, check=False).stderr
    assert bare.auto(*BUILD_WITH_CMAKE).stdout == "12.9 12090"


@pytest.mark.parametrize("wheels", ["wheels-13.0", "wheels-13.5"])
def test_cmake_on_pips_toolkit(bare, project, wheels):
    bare.venv(wheels)
    by_hand = {"CUDACXX": part(wheels) / "nvidia/cu13/bin/nvcc"}
    assert bare.run(*BUILD_WITH_CMAKE, env=by_hand, check=False).returncode
    assert bare.auto(*BUILD_WITH_CMAKE).stdout.split()[0] == wheels[-4:]
    needed = bare.run("readelf", "-d", "b/host").stdout
    assert "[libcuda.so.1]" in needed and "[libcudart.so.13]" in needed and "stubs" not in needed


def test_make_meson_and_autoconf_on_pips_toolkit(bare, project):
    bare.venv("wheels-13.0")
    flags = "-I$(CUDA_HOME)/include -L$(CUDA_PATH)/lib64 -L$(CUDA_PATH)/lib64/stubs"
    bare.write("Makefile", f"all:\n\t$(CXX) -DCUDA_API_PER_THREAD_DEFAULT_STREAM host.cpp {flags} -lcudart -lcuda\n")
    bare.auto("make")
    bare.write("meson.build", "project('p', 'cpp', 'cuda')\nexecutable('release', 'release.cu')\n")
    assert bare.auto("sh", "-ec", "meson setup m >&2; ninja -C m >&2; m/release").stdout == "13.0 13000"
    check = 'AC_PATH_PROG([NVCC],[nvcc])\nLDFLAGS="-L$CUDA_HOME/lib64"\nAC_CHECK_LIB([cudart],[cudaMalloc],,[exit 1])'
    bare.write("configure.ac", f"AC_INIT([p],[1])\n{check}\nAC_RUN_IFELSE([AC_LANG_PROGRAM([],[])],,[exit 1])\n")
    assert "cudaMalloc in -lcudart... yes" in bare.auto("sh", "-ec", "autoconf; ./configure").stdout


def test_the_stub_has_what_nvidias_own_has(bare):
    bare.venv("wheels-13.0")
    root = bare.variables("--toolkit", "auto")["CUDA_HOME"]
    ours, theirs = (
        set(re.findall(r" (cu\w+)$", bare.run("nm", "-D", f"{folder}/stubs/libcuda.so").stdout, re.M))
        for folder in (f"{root}/lib64", part("cuda-13.0") / "targets/x86_64-linux/lib")
    )
    declared = set(re.findall(r"\bcu\w+", bare.auto("gcc", "-E", f"{root}/include/cuda.h").stdout))
    assert len(theirs & declared) > 400 and theirs & declared <= ours


def test_pytorch_on_pips_toolkit_in_a_venv_that_is_not_active(bare, extension):
    build = [bare.venv("torch-2.14.1", "wheels-13.0", activate=False), *BUILD_EXTENSION[1:]]
    assert "CUDA_HOME environment variable is not set" in bare.run(*build, check=False).stderr
    assert "fits PyTorch 2.14.1" in bare.auto(*build).stderr
    assert imported(bare)[0] == "13"


@pytest.mark.parametrize(
    "command",
    [
        "venv/bin/pip3 --version",
        "env A=b venv/bin/python -V",
        "python -m pip --python venv --version",
        "uv pip list --python=venv/bin/python",
        "uv pip list",
    ],
)
def test_the_python_that_a_command_installs_for(bare, command):
    python = bare.venv("torch-2.14.1", "wheels-13.0", activate=False)
    bare.write("venv/bin/pip3", f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n", executable=True)
    if command == "uv pip list":
        (bare.work / ".venv").symlink_to("venv")
    assert "fits PyTorch 2.14.1" in bare.auto(*command.split(), check=False).stderr


def test_pytorch_needs_the_other_toolkit(bare, extension):
    bare.venv("torch-2.14.1")
    bare.prepend_path(bare.installer_layout(toolkit("12.9")).root / "bin")
    bare.place(toolkit("13.0"), "cuda-13.0")
    assert "mismatches the version" in bare.run(*BUILD_EXTENSION, check=False).stderr
    assert "will not do: PyTorch 2.14.1+cu130 needs CUDA 13" in bare.auto(*BUILD_EXTENSION).stderr
    assert imported(bare)[0] == "13"


def test_pytorch_refuses_the_compiler(bare, extension):
    bare.venv("torch-2.14.1")
    bare.prepend_path(bare.installer_layout(toolkit("13.0")).root / "bin")
    gcc = part("conda-gcc-16") / "bin/x86_64-conda-linux-gnu"
    bare.environ.update(CC=f"{gcc}-gcc", CXX=f"{gcc}-g++", NVCC_PREPEND_FLAGS=f" -ccbin={gcc}-g++ -DKEPT")
    assert "greater than the maximum required version" in bare.run(*BUILD_EXTENSION, check=False).stderr
    bare.auto(*BUILD_EXTENSION)
    assert int(imported(bare)[1]) < 16
    assert bare.variables("--toolkit", "auto")["NVCC_PREPEND_FLAGS"] == "-DKEPT"


def test_pytorch_without_a_gpu_or_a_list(bare, extension):
    bare.venv("torch-2.14.1")
    bare.prepend_path(bare.installer_layout(toolkit("13.0")).root / "bin")
    del bare.environ["TORCH_CUDA_ARCH_LIST"]
    assert "IndexError" in bare.run(*BUILD_EXTENSION, check=False).stderr
    assert '"7.5;8.0;9.0;10.0;12.0+PTX"' in bare.auto("true").stderr
    bare.auto(*BUILD_EXTENSION, options=["--arch", "sm_86"])
    listing = bare.run(toolkit("13.0").cuobjdump, "--list-elf", next(bare.work.glob("ext.*.so"))).stdout
    assert set(re.findall(r"sm_\d+", listing)) == {"sm_86"}


def test_pytorchs_cmake_package_on_a_toolkit_completed_from_its_wheels(bare):
    bare.venv("torch-2.14.1", "wheels-13.0")
    lists = "cmake_minimum_required(VERSION 3.27)\nproject(p CXX)\nfind_package(Torch REQUIRED)\n"
    bare.write("CMakeLists.txt", lists + 'get_target_property(at CUDA::cublas IMPORTED_LOCATION)\nmessage("${at}")\n')
    result = bare.auto("cmake", "-GNinja", "-Bb", f"-DCMAKE_PREFIX_PATH={part('torch-2.14.1')}/torch/share/cmake")
    assert re.search(r"/assembled/.*/libcublas.so", result.stderr)


def test_a_library_of_another_minor_release_does_not_bring_its_runtime(bare):
    """gcc follows a system header's link where that shortens its path, and then looks beside it for quoted names."""
    bare.venv("torch-2.14.1", "wheels-13.5")
    bare.write("blas.cpp", "#include <cublas_v2.h>\n#include <cuda_runtime.h>\n")
    rule = bare.auto("sh", "-c", 'g++ -isystem "$CUDA_HOME/include" -M blas.cpp').stdout
    (header,) = {Path(path).resolve() for path in rule.split() if path.endswith("/driver_types.h")}
    assert header.parent == toolkit("13.5").include.resolve()


@pytest.mark.parametrize(
    ("name", "value"), [("CUDA_HOME", ":{root}:/usr/local/cuda"), ("CUDACXX", "/usr/local/cuda-11.2/bin/nvcc")]
)
def test_a_variable_that_leads_nowhere(bare, project, name, value):
    cuda = bare.installer_layout(toolkit("13.0"))
    bare.prepend_path(cuda.root / "bin")
    bare.environ[name] = value.format(root=cuda.root)
    build = ["sh", "-c", '"$CUDA_HOME/bin/nvcc" release.cu && ./a.out'] if name == "CUDA_HOME" else BUILD_WITH_CMAKE
    assert bare.run(*build, check=False).returncode
    result = bare.auto(*build)
    assert result.stdout == "13.0 13000" and f"${name} was " in result.stderr


def test_cmake_prefers_an_old_nvcc_beside_the_cxx_compiler(bare, project):
    bare.write("usr/bin/nvcc", f'#!/bin/sh\nexec {toolkit("12.1").nvcc} "$@"\n', executable=True)
    (bare.work / "usr/bin/c++").symlink_to("/usr/bin/g++")
    bare.prepend_path(bare.installer_layout(toolkit("13.0")).root / "bin", bare.work / "usr/bin")
    assert "CUDA compiler identification is NVIDIA 12.1" in bare.run("cmake", "-GNinja", "-Bb", check=False).stdout
    assert bare.auto(*BUILD_WITH_CMAKE).stdout == "13.0 13000"


def test_a_gpu_that_is_newer_than_nvcc(bare, project):
    bare.prepend_path(toolkit("12.1").root / "bin")
    bare.place(toolkit("12.9"), "cuda-12.9")
    bare.gpus("12.0")
    build = ["nvcc", "-arch=sm_120", "-c", "release.cu"]
    assert "sm_120" in bare.run(*build, check=False).stderr
    assert "it cannot compile for sm_120" in bare.auto(*build).stderr


def test_a_module_of_another_release(bare):
    other = bare.installer_layout(toolkit("12.1"))
    bare.environ.update(CPATH=other.include, LIBRARY_PATH=other.lib, CUDA_HOME=other.root, NVCC="env nvcc -O1")
    source = (
        '#include <cstdio>\n#include <cuda_runtime.h>\nint main() { int v; cudaRuntimeGetVersion(&v); printf("%d %d"'
    )
    bare.write("v.cpp", source + ", v, CUDART_VERSION); }")
    build = ["sh", "-ec", "g++ v.cpp -lcudart; readelf -d a.out; g++ -E v.cpp | tail -1; echo $NVCC"]
    seen = bare.cudashim("run", "--toolkit", toolkit("13.0").root, "--", *build).stdout
    assert "[libcudart.so.13]" in seen and "13000" in seen and re.search(r"\nenv /\S+/bin/nvcc -O1\n", seen)


def test_a_compiler_wrapper_stays_when_only_nvcc_needs_another_gcc(bare, project):
    bare.prepend_path(toolkit("12.1").root / "bin", part("conda-gcc-16") / "bin")
    bare.environ["CXX"] = bare.write("mpicxx", '#!/bin/sh\nexec g++ "$@"\n', executable=True)
    assert "unsupported GNU version" in bare.run("nvcc", "release.cu", check=False).stderr
    result = bare.auto("sh", "-ec", "CUDASHIM_DISABLE=1 nvcc release.cu; echo $CXX")
    assert result.stdout == f"{bare.environ['CXX']}\n" and "using gcc" in result.stderr


@pytest.mark.needs("clang++-19")
def test_a_toolkit_that_has_a_host_compiler_comes_before_one_that_has_none(bare, project):
    bare.place(toolkit("12.1"), "cuda")
    bare.place(toolkit("12.9"), "cuda-12.9")
    assert nvcc_release(bare) == "12.1"
    bare.mounts.append(["--bind", "/dev/null", Path("/usr/bin/g++").resolve()])
    bare.mounts.append(["--bind", "/dev/null", Path("/usr/bin/gcc").resolve()])
    result = bare.auto("sh", "-c", "nvcc release.cu && ./a.out")
    assert result.stdout == "12.9 12090"


def test_a_libstdcxx_that_python_cannot_load(bare):
    bare.venv()
    bare.prepend_path(bare.installer_layout(toolkit("13.0")).root / "bin")
    bare.environ["CXX"] = part("conda-gcc-16") / "bin/g++"
    source = "#include <Python.h>\nvoid risk(); void safe() noexcept { try { risk(); } catch (int) {} }\n"
    source += 'static PyModuleDef it = {PyModuleDef_HEAD_INIT, "m"};\n#include <string>\n#include <exception>\n'
    source += "void risk() { struct Guard { ~Guard() { throw 1; } } guard; }\n"
    bare.write("m.cpp", source + "PyMODINIT_FUNC PyInit_m() { return PyModule_Create(&it); }\n")
    build = ["sh", "-c", f"$CXX -w -shared -fPIC -I{sysconfig.get_path('include')} m.cpp -o m.so"]
    load = ["python", "-c", "import ctypes; ctypes.CDLL('libstdc++.so.6'); import m"]
    bare.run(*build)
    assert "CXXABI_1.3.15" in bare.run(*load, check=False).stderr
    assert "needs a newer libstdc++" in bare.auto(*build).stderr
    bare.run(*load)


@pytest.mark.parametrize("layout", ["installer", "conda"])
def test_a_sound_shell_is_left_as_it_is(bare, layout):
    cuda = bare.installer_layout(toolkit("12.1")) if layout == "installer" else toolkit("12.1")
    bare.prepend_path(cuda.root / "bin")
    bare.place(toolkit("13.0"), "cuda")
    bare.gpus("8.6")
    assert bare.variables("--toolkit", "auto") == bare.variables()
    assert "fits sm_86 and a CUDA 13.0 driver; this shell already chose it\n" in bare.auto("true").stderr


@pytest.mark.parametrize(
    ("gpu", "driver", "expected"), [("8.6", "13.0", "13.0"), ("7.0", "13.0", "12.9"), ("8.6", "12.4", "12.1")]
)
def test_the_gpus_and_the_driver_outrank_the_shell(bare, gpu, driver, expected):
    bare.prepend_path(toolkit("13.0").root / "bin")
    for release in ("12.1", "12.9"):
        bare.place(toolkit(release), f"cuda-{release}")
    bare.gpus(gpu, driver)
    assert nvcc_release(bare) == expected


def test_pytorch_outranks_the_driver(bare):
    bare.venv("torch-2.14.1", "wheels-13.0")
    bare.prepend_path(toolkit("12.9").root / "bin")
    bare.gpus("8.6", "12.9")
    result = bare.auto("sh", "-c", "nvcc --version; echo $TORCH_CUDA_ARCH_LIST")
    assert "release 13.0" in result.stdout and result.stdout.endswith("\n8.6\n")
    assert "not a full fit: the driver runs nothing newer than CUDA 12" in result.stderr


def test_a_release_or_a_path(bare):
    bare.prepend_path(toolkit("13.0").root / "bin")
    for release in ("12.1", "12.9"):
        bare.place(toolkit(release), f"cuda-{release}")
    wishes = {
        "12": "12.9",
        "12.1": "12.1",
        "12.1.1": "12.1",
        toolkit("13.5").root: "13.5",
        toolkit("12.1").nvcc: "12.1",
    }
    assert {wish: nvcc_release(bare, "--toolkit", wish) for wish in wishes} == wishes


def test_a_conda_toolkit_brings_none_of_its_envs_programs(bare):
    env = bare.root / "other-env"
    link_tree(toolkit("12.9").root, env)
    (env / "bin/python3").symlink_to("/bin/false")
    bare.cudashim("run", "--toolkit", env, "--", "python3", "-c", "")


def test_debians_toolkit_behind_another(bare, project):
    debian, gcc = part("debian-11.8"), part("conda-gcc-7")
    bare.mounts[:0] = [
        ["-t", "overlay", "-o", f"lowerdir={debian}/{to}:/{to}", "none", f"/{to}"] for to in ("usr", "etc")
    ]
    bare.prepend_path(toolkit("13.0").root / "bin", gcc / "bin")
    bare.gpus("3.5", "11.8")
    build = ["sh", "-c", "nvcc -arch=sm_35 release.cu && ./a.out"]
    assert "sm_35" in bare.run(*build, check=False).stderr
    assert bare.auto(*build).stdout == "11.8 11080"


def test_wheels_of_two_releases_are_passed_over(bare):
    site = next(bare.venv().parent.parent.glob("lib/*/site-packages"))
    link_tree(part("wheels-13.0"), site)
    shutil.move(next(site.glob("nvidia_nvvm-*")), site / "nvidia_nvvm-13.5.1.dist-info")
    assert "its nvcc is 13.0 and nvidia-nvvm is 13.5.1" in bare.auto("true", check=False).stderr
    bare.place(toolkit("12.9"), "cuda")
    assert nvcc_release(bare) == "12.9"


def test_env_is_undone_and_run_keeps_its_choice(bare):
    bare.venv("wheels-13.0")
    choose = 'eval "$("$0" env --toolkit auto --arch 8.6)"'
    steps = ["env >before", choose, "env >once", choose, "env >twice", '"$0" run -- nvcc --version']
    script = "; ".join([*steps, 'eval "$("$0" env --undo)"', "env >after"])
    assert "release 13.0" in bare.run("bash", "-ec", script, CUDASHIM).stdout
    seen = {name: set((bare.work / name).read_text().splitlines()) for name in ("before", "once", "twice", "after")}
    assert seen["before"] == seen["after"] != seen["once"] == seen["twice"]


@pytest.mark.parametrize(
    ("wish", "status", "message"),
    [
        ("auto", 1, "no CUDA toolkit is installed, and --offline forbids a download"),
        ("12.4", 1, "CUDA 12.4 is not installed, and --offline forbids a download"),
        ("newest", 2, '"newest" is not auto, a release such as 12.8, or a path that exists'),
        ("", 2, '"" is not auto'),
        ("/etc", 2, "/etc is not a whole CUDA toolkit: it has no runtime headers"),
    ],
)
def test_what_cannot_be_given_stops_before_the_build(bare, wish, status, message):
    result = bare.cudashim("run", "--toolkit", wish, "--offline", "--", "touch", "started", check=False)
    assert (result.returncode, output(result).count("\n")) == (status, 1) and message in result.stderr
    assert not (bare.work / "started").exists()
