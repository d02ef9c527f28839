"""Repairs of compiles that could not work: the host compiler, the C library, missing parts and dropped GPUs."""

import os
import re

import pytest

from support import CUDASHIM, RUN, libstdcxx, logged, part, program, toolkit

MATH = """
#include <cmath>
#include <mutex>
__global__ void k(double *p) { *p = cospi(*p) + sinpi(*p) + rsqrt(*p) + rsqrtf(2.f); }
int main() { return cospi(0.0) != 1.0; }
"""


def fails_then_compiles(box, rule, error, *command, env=None):
    """By the launcher and under `run`, which says so once; and not with the rule switched off."""
    assert error in box.run(*command, check=False, env=env).stderr
    assert rule in box.cudashim("explain", "--", *command, env=env).stdout
    box.write("cudashim.toml", f'disable = ["{rule}"]')
    assert error in box.cudashim(*command, check=False, env=env).stderr
    (box.work / "cudashim.toml").unlink()
    assert box.cudashim(*command, env=env).stderr == ""
    said = box.run(*RUN, "sh", "-ec", '"$@"; "$@"', "sh", *command, env=env).stderr
    lines = said.splitlines()
    assert len(lines) == len(set(lines)) and f"cudashim: {rule}: " in said and "2 fixed" in said


def is_untouched(box, *command, env=None):
    box.cudashim(*command, env={**(env or {}), "CUDASHIM_LOG": box.root / "log"}, check=False)
    record = logged(box.root / "log")[-1]
    return record["command"] == record["argv"]


@pytest.mark.parametrize("named", ["on PATH", "by -ccbin", "by conda's variable", "and allowed"])
def test_a_host_compiler_that_nvcc_refuses(box, named):
    folder = part("conda-gcc-16") / "bin"
    flags = {"by -ccbin": ["-ccbin", folder / "g++"], "and allowed": ["-ccbin", folder, "-allow-unsupported-compiler"]}
    env = {"NVCC_PREPEND_FLAGS": f"-DKEPT -ccbin={folder}/g++"} if "variable" in named else {}
    box.prepend_path(*[folder] * (named == "on PATH"))
    source = box.write("k.cu", "static_assert(__GNUC__ == 12);\n" + "#ifndef KEPT\n#error\n#endif\n" * bool(env))
    command = [toolkit("12.1").nvcc, *flags.get(named, []), "-c", source]
    fails_then_compiles(box, "supported-host-compiler", "error", *command, env=env)


def test_the_newest_compiler_that_it_accepts_is_taken(box):
    box.prepend_path(part("conda-gcc-16") / "bin", part("conda-gcc") / "bin")
    box.cudashim(toolkit("13.0").nvcc, "-c", box.write("k.cu", "static_assert(__GNUC__ == 13);"))


def test_a_refused_compiler_stays_where_the_call_can_work(box):
    nvcc, gcc = toolkit("12.1").nvcc, part("conda-gcc") / "bin/x86_64-conda-linux-gnu-g++"
    assert is_untouched(box, nvcc, "-ccbin", gcc, "-c", box.write("host.cpp"))
    waived = [
        toolkit("12.9").nvcc,
        "-ccbin",
        program("clang++-22"),
        "-allow-unsupported-compiler",
        "-c",
        box.write("k.cu"),
    ]
    assert is_untouched(box, *waived) == (box.run(*waived, check=False).returncode == 0)


@pytest.mark.parametrize("way", ["run", "shims"])
def test_cmake_identifies_nvcc_with_a_compiler_that_it_accepts(box, way):
    box.prepend_path(toolkit("12.1").root / "bin", part("conda-gcc-16") / "bin")
    box.write("m.cu", "__global__ void k() {}\nint main() {}")
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\nadd_executable(m m.cu)")
    build = ["sh", "-c", "rm -rf b; cmake -GNinja -Bb && ninja -Cb"]
    assert "unsupported GNU version" in box.run(*build, check=False).stderr
    if way == "shims":
        box.prepend_path(box.cudashim("shims").stdout.strip())
    box.run(*(RUN if way == "run" else []), *build)
    box.run("b/m")


@pytest.mark.parametrize(
    ("release", "glibc", "function", "flags"),
    [
        ("12.9", "2.41", "cospi", []),
        ("12.1", "2.43", "sinpi", ["-Xcompiler", "-Wall,-Wextra,-Wold-style-cast,-Werror"]),
        ("13.0", "2.43", "rsqrt", []),
        ("12.9", "2.41", "cospi", ["-ccbin", "clang++-19", "-Xcompiler", "--gcc-toolchain=/usr"]),
    ],
)
def test_a_glibc_that_is_newer_than_the_toolkit(box, release, glibc, function, flags):
    cuda = toolkit(release)
    command = [
        cuda.nvcc,
        "-arch=sm_80",
        *flags,
        "-Xcompiler",
        f"--sysroot={part(f'glibc-{glibc}')}",
        "-MD",
        "-c",
        box.write("m.cu", MATH),
    ]
    if "-Wold-style-cast" in str(flags):  # nvcc's own stubs have such casts.
        command[command.index("-c")] = "-ptx"
    fails_then_compiles(box, "glibc-declarations", f'previous function "{function}"', *command)
    assert "/views/" in (box.work / "m.d").read_text()
    assert '"stray"' not in box.cudashim("audit", "--json", ".", check=False).stdout


def test_nvcc_forgives_the_mismatch_in_a_system_directory_and_is_left_alone(box):
    cuda, sysroot = toolkit("13.0"), f"--sysroot={part('glibc-2.43')}"
    command = [cuda.nvcc, "-isystem", cuda.include, "-Xcompiler", sysroot, "-c", box.write("m.cu", MATH)]
    box.run(*command)
    assert is_untouched(box, *command)


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("glibc", ["2.41", "2.43"])
def test_clang_forgives_the_mismatch_and_is_left_alone(box, version, glibc):
    cuda = box.installer_layout(toolkit("12.9" if version == 22 else "12.1"))
    command = [
        program(f"clang++-{version}"),
        f"--cuda-path={cuda.root}",
        "--offload-arch=sm_90",
        "-w",
        "--gcc-toolchain=/usr",
    ]
    command += [f"--sysroot={part(f'glibc-{glibc}')}", "-c", box.write("m.cu", MATH)]
    box.run(*command)
    assert is_untouched(box, *command)


def test_a_toolkit_that_knows_the_glibc_is_left_alone(box):
    sysroot = ["-Xcompiler", f"--sysroot={part('glibc-2.41')}"]
    assert is_untouched(box, toolkit("13.0").nvcc, *sysroot, "-c", box.write("m.cu", MATH))
    assert is_untouched(box, toolkit("12.9").nvcc, *sysroot, "-U_GNU_SOURCE", "-c", box.write("k.cu"))
    assert (box.work / "m.o").exists() and (box.work / "k.o").exists()


@pytest.mark.parametrize(("release", "torch"), [("13.0", "2.14.1"), ("12.9", "2.1.2")])
def test_headers_that_only_pytorchs_wheels_have(box, release, torch):
    (box.work / "site-packages").symlink_to(part(f"torch-{torch}"))
    source = box.write("m.cpp", "#include <ATen/cuda/Exceptions.h>\n#include <cusolverDn.h>")
    command = [
        "g++",
        "-std=c++20",
        "-Isite-packages/torch/include",
        "-I",
        toolkit(release).include,
        "-E",
        "-o",
        os.devnull,
    ]
    fails_then_compiles(box, "environment-parts", "No such file", *command, source)


@pytest.mark.parametrize(
    ("release", "text", "names_toolkit"),
    [
        ("12.9", "#include <cusparse.h>", True),
        ("13.0", "#include <cusparse.h>", False),
        ("13.0", "#if __has_include(<cusparse.h>)\n#include <cusparse.h>\n#endif", True),
        ("13.0", "#ifdef USE_SPARSE\n#include <cusparse.h>\n#endif", True),
    ],
    ids=["another major release", "no toolkit is named", "it is only asked for", "it is switched off"],
)
def test_wheels_that_are_not_added(box, release, text, names_toolkit):
    cuda = toolkit(release)
    env = {"PYTHONPATH": part("torch-2.14.1"), "CUDA_HOME": cuda.root}
    assert is_untouched(box, cuda.nvcc if names_toolkit else "g++", "-E", box.write("m.cpp", text), env=env)


def gencodes(*numbers):
    return [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]


def test_an_architecture_that_the_toolkit_dropped(box):
    cuda = toolkit("13.0")
    command = [cuda.nvcc, "-c", box.write("k.cu", "__global__ void k() {}")]
    fails_then_compiles(box, "dropped-architectures", "Unsupported gpu architecture", *command, *gencodes(60, 70, 80))
    assert re.findall(r"sm_\d+", box.run(cuda.cuobjdump, "--list-elf", "k.o").stdout) == ["sm_80"]
    assert is_untouched(box, *command, *gencodes(60, 70)), "none would be left"
    assert is_untouched(box, toolkit("12.1").nvcc, *command[1:], *gencodes(80, 120)), "it is too new, not dropped"


@pytest.mark.parametrize(("gpu", "is_dropped"), [("7.0", False), ("8.6", True), ("7.5", False)])
def test_not_if_one_of_this_machines_gpus_needs_it(box, gpu, is_dropped):
    box.prepend_path(box.write("bin/nvidia-smi", f"#!/bin/sh\necho 9.0; echo {gpu}", executable=True).parent)
    assert is_untouched(box, toolkit("13.0").nvcc, "--dryrun", "-c", "k.cu", *gencodes(70, 80, 90)) != is_dropped


@pytest.mark.parametrize("flag", ["-I", "-isystem", "CPATH"])
def test_the_systems_c_headers_ahead_of_condas(box, flag):
    folder = "/usr/include/x86_64-linux-gnu"
    box.write("own/README")
    source = box.write("m.cpp", "#include <cstdlib>\n#include <mutex>\n#include <ffi.h>")
    command = [part("conda-gcc") / "bin/x86_64-conda-linux-gnu-g++", *[flag, folder] * (flag != "CPATH"), "-c", source]
    fails_then_compiles(
        box, "foreign-system-headers", "error", *command, env={"CPATH": folder} if flag == "CPATH" else None
    )
    assert is_untouched(box, "g++", "-I", folder, "-c", source)


def test_another_compilers_own_headers(box):
    """The HPC SDK's wrap the standard ones, in a way that only its own compilers understand."""
    box.write("sdk/compilers/include/math.h", "#ifndef __NVCOMPILER\n#error not nvc\n#endif\n#include_next <math.h>")
    box.write("sdk/compilers/include/openacc_extras.h")
    source = box.write("m.c", "#include <math.h>\n#include <openacc_extras.h>")
    fails_then_compiles(box, "foreign-system-headers", "not nvc", "gcc", "-Isdk/compilers/include", "-c", source)


@pytest.mark.quick
def test_a_projects_own_replacements_for_standard_headers_stay_in_front(box):
    box.write("lib/math.h", "#ifndef CONFIG_H\n#error include config.h first\n#endif\n#include_next <math.h>")
    assert is_untouched(box, "gcc", "-Ilib", "-c", box.write("m.c", "#define CONFIG_H\n#include <math.h>"))


def test_clang_with_a_newer_gcc_that_has_no_cxx_library(box):
    usr, release = box.root / "usr", os.path.basename(libstdcxx()[0])
    installations = usr / "lib/gcc/x86_64-linux-gnu"
    (installations / "99").mkdir(parents=True)
    (usr / "include").symlink_to("/usr/include")
    (installations / release).symlink_to(f"/usr/lib/gcc/x86_64-linux-gnu/{release}")
    for entry in (installations / release).iterdir():
        if "++" not in entry.name:
            (installations / "99" / entry.name).symlink_to(entry)
    clang = [program("clang++-19"), f"--gcc-toolchain={usr}"]
    source = box.write("m.cpp", "#include <string>\nint main() { return std::string().size(); }")
    fails_then_compiles(box, "complete-gcc-installation", "'string' file not found", *clang, "-Werror", "-c", source)
    assert "-lstdc++" in box.run(*clang, "m.o", check=False).stderr
    box.run(CUDASHIM, *clang, "m.o")
    box.run("./a.out")
