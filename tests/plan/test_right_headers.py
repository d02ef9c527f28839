"""CUDA headers come from the compiler's toolkit, by whatever route a stray copy arrives."""

import shlex
from pathlib import Path

import pytest

from support import (
    CUDASHIM,
    LOUD_PROGRAM,
    inside,
    libstdcxx,
    link_tree,
    part,
    program,
    stray,
    toolkit,
)

CUB = "cub/version.cuh"


def expand(text, **paths):
    return [word.format(**paths) for word in shlex.split(text)]


@pytest.mark.parametrize(
    ("release", "flags"),
    [
        ("12.1", "-isystem {OLD} -isystem {TK}"),
        ("13.0", "-isystem {OLD}"),
        ("13.0", "-isystem {TK} -isystem {OLD}"),
        ("12.1", "--options-file includes.rsp"),
    ],
)
def test_a_build_that_fails_compiles_links_and_runs(box, release, flags):
    cuda = toolkit(release)
    box.write("includes.rsp", f"-isystem={stray('OLD')} -isystem={cuda.include}\n")
    command = [cuda.nvcc, *expand(flags, OLD=stray("OLD"), TK=cuda.include), box.write("main.cu", LOUD_PROGRAM)]
    command.append(f"-L{cuda.lib}")
    assert "error" in box.run(*command, check=False).stderr
    assert box.cudashim(*command).stderr == ""
    assert box.run("./a.out").stdout == str(cuda.cub_version)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19", "clang++-22"])
def test_host_compiles_get_the_same_answer(box, compiler):
    cuda = toolkit("12.1")
    source = box.write(
        "main.cpp", '#include <cstdio>\n#include <cub/version.cuh>\nint main() { printf("%d", CUB_VERSION); }'
    )
    command = [program(compiler), "-isystem", stray("OLD"), "-isystem", cuda.include, source]
    box.run(*command)
    assert box.run("./a.out").stdout == "101600"
    box.cudashim(*command)
    assert box.run("./a.out").stdout == str(cuda.cub_version)


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("flag", ["-cxx-isystem", "-isystem", "-I"])
def test_clangs_wrappers_precede_a_named_standard_library(box, version, flag):
    cuda = box.installer_layout(toolkit("12.1"))
    source = """
        #include <memory>
        __global__ void k(int **p) { *p = new int; }
        int main() { return *std::make_shared<int>(0); }
    """
    command = [program(f"clang++-{version}"), f"--cuda-path={cuda.root}", "--cuda-gpu-arch=sm_90", "-nostdinc++"]
    command += [word for folder in libstdcxx() for word in (flag, folder)]
    command += [box.write("main.cu", source), f"-L{cuda.lib}", "-lcudart_static", "-ldl", "-lrt", "-pthread"]
    assert "noinline" in box.run(*command, check=False).stderr
    assert box.cudashim(*command).stderr == ""
    box.run("./a.out")


@pytest.mark.parametrize(
    ("release", "flags", "variables"),
    [
        ("13.0", "-I {OLD}", {}),
        ("wheels", "-I {QUIET}", {}),
        ("wheels", "-isystem {QUIET}", {}),
        ("12.9", "--include-path=/nowhere,{OLD}", {}),
        ("12.1", "-isystem {TK}", {"CPATH": "{OLD}"}),
        ("12.1", "-isystem {TK} -Xcompiler -isystem,{OLD}", {}),
        ("12.1", r"'-Xcompiler=-Wp\,-I{OLD}' -isystem {TK}", {}),
        ("12.1", "", {"NVCC_PREPEND_FLAGS": "-I{OLD}"}),
        ("13.0", "", {"NVCC_PREPEND_FLAGS": "-isystem {OLD}"}),
        ("13.0", "", {"NVCC_PREPEND_FLAGS": "-Xcompiler -isystem,{OLD}"}),
        ("13.0", "", {"NVCC_APPEND_FLAGS": "-isystem={OLD}"}),
        ("13.0", "", {"INCLUDES": "-I{OLD}"}),
        ("12.1", "-isystem {OLD}", {"CPLUS_INCLUDE_PATH": "{TK}"}),
        ("13.0", "-optf outer.rsp", {}),
        ("13.0", "-Xcompiler @inner.rsp", {}),
        ("13.0", "-ccbin clang++-19 -allow-unsupported-compiler -Xcompiler -Xclang,-I{OLD},-isystem,{OLD}", {}),
    ],
)
def test_every_route_into_nvcc(box, release, flags, variables):
    cuda = toolkit(release)
    paths = {"QUIET": stray("QUIET"), "TK": cuda.include, "OLD": None if release == "wheels" else stray("OLD")}
    box.write("outer.rsp", "-DX --options-file inner.rsp")
    box.write("inner.rsp", f"-isystem {paths['OLD']}")
    command = [cuda.nvcc, *expand(flags, **paths)]
    env = {name: value.format(**paths) for name, value in variables.items()}
    assert not inside(box.winner(CUB, *command, env=env), cuda.include)
    assert inside(box.winner(CUB, CUDASHIM, *command, env=env), cuda.include)


def test_another_releases_runtime_headers(box):
    cuda = toolkit("12.1")
    source = box.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(__half *h) {}\nvoid f() { k<<<1, 1>>>(0); }")
    command = [cuda.nvcc, "-I", stray("RT118"), "-I", stray("CRT118")]
    assert inside(box.winner("cuda_fp16.h", *command), stray("RT118"))
    assert inside(box.winner("cuda_fp16.h", CUDASHIM, *command), cuda.include)
    command[:1] = [toolkit("13.0").nvcc, "-allow-unsupported-compiler"]
    assert "__cudaLaunch" in box.run(*command, "-c", source, check=False).stderr
    box.cudashim(*command, "-c", source)


@pytest.mark.parametrize("name", ["two words", "café-目录", "a,b", "it's", "$(touch pwned)", "`touch pwned`", "\udcff"])
def test_awkward_directory_names_stay_text(box, name):
    cuda = toolkit("13.0")
    env = {"CPATH": box.conda_env(stray("QUIET"), name=name)}
    source = box.write("v.cpp", f"#include <cub/version.cuh>\nstatic_assert(CUB_VERSION == {cuda.cub_version});")
    assert "static assertion" in box.run(cuda.nvcc, "-c", source, env=env, check=False).stderr
    box.cudashim(cuda.nvcc, "-c", source, env=env)
    assert not (box.work / "pwned").exists()


def test_relative_paths_and_symlinks(box):
    cuda = toolkit("13.0")
    (box.work / "link").symlink_to(box.conda_env(stray("QUIET")))
    box.write("../linked/pyvenv.cfg")
    link_tree(stray("QUIET") / "cub", box.root / "store/cub")
    (box.root / "linked/include").symlink_to("../store")
    (box.work / "twice").symlink_to("../linked/include")
    assert inside(box.winner(CUB, cuda.nvcc, "-I", "twice"), box.root / "store")
    assert inside(box.winner(CUB, CUDASHIM, cuda.nvcc, "-I", "twice"), cuda.include)
    for spelling in ("link", "../env/include/", "./link/../include"):
        assert inside(box.winner(CUB, cuda.nvcc, "-I", spelling), stray("QUIET"))
        assert inside(box.winner(CUB, CUDASHIM, cuda.nvcc, "-I", spelling), cuda.include)


@pytest.mark.parametrize("wrapper", ["nice -n 5", "env CC=/some/gcc", "timeout -k 9 900"])
def test_behind_another_launcher_with_options(box, wrapper):
    cuda = toolkit("13.0")
    box.prepend_path(cuda.nvcc.parent)
    command = [*wrapper.split(), "nvcc", "-I", stray("QUIET")]
    assert inside(box.winner(CUB, *command), stray("QUIET"))
    # Named so, as `cudashim env` is the subcommand.
    assert inside(box.winner(CUB, box.shims() / "cudashim-launch", *command), cuda.include)


@pytest.mark.parametrize(
    ("value", "fixed"), [("1", False), ("yes", False), ("0", True), ("false", True), ("OFF", True)]
)
def test_the_switch_that_disables_cudashim(box, value, fixed):
    command = [CUDASHIM, toolkit("13.0").nvcc, "-I", stray("QUIET")]
    assert inside(box.winner(CUB, *command, env={"CUDASHIM_DISABLE": value}), toolkit("13.0").include) == fixed


def test_a_newer_cccl_in_the_project_beats_the_environment(box):
    link_tree(stray("NEW"), box.work / "third_party/cccl")
    command = [toolkit("12.1").nvcc, "-I", stray("OLD"), "-I", "third_party/cccl"]
    assert inside(box.winner(CUB, *command), stray("OLD"))
    assert inside(box.winner(CUB, CUDASHIM, *command), box.work)


def test_conda_clang_whose_config_file_puts_the_environment_first(box):
    cuda, real = toolkit("12.1"), part("conda-clang")
    prefix = box.conda_env(stray("OLD")).parent
    for name in ("lib", "x86_64-conda-linux-gnu"):
        (prefix / name).symlink_to(real / name)
    link_tree(real / "bin", prefix / "bin")
    command = [prefix / "bin/clang++", "-isystem", cuda.include]
    assert inside(box.winner(CUB, *command), stray("OLD"))
    assert inside(box.winner(CUB, CUDASHIM, *command), cuda.include)
    box.cudashim(*command, "-Werror", "-c", box.write("main.cpp", "#include <string>\n#include <cub/version.cuh>\n"))


def test_a_wrapper_script_that_puts_the_environment_first(box):
    cuda = toolkit("12.1")
    script = box.write("bin/g++", f'#!/bin/sh\nexec /usr/bin/g++ -isystem {stray("OLD")} "$@"\n', executable=True)
    assert inside(box.winner(CUB, script, "-isystem", cuda.include), stray("OLD"))
    assert inside(box.winner(CUB, CUDASHIM, script, "-isystem", cuda.include), cuda.include)


@pytest.mark.parametrize("variable", ["CUDASHIM_TOOLKIT", "CUDA_HOME"])
@pytest.mark.parametrize("release", ["12.1", "13.0"])
def test_a_host_compile_that_does_not_name_the_toolkit(box, variable, release):
    cuda = toolkit(release)
    command = ["g++", "-isystem", stray("QUIET")]
    assert inside(box.winner(CUB, CUDASHIM, *command), stray("QUIET"))
    assert inside(box.winner(CUB, CUDASHIM, *command, env={variable: cuda.root}), cuda.include)
    probe = box.cudashim(*command, "-E", box.write("p.c", "#include <cuda.h>"), env={variable: cuda.root}, check=False)
    assert "cuda.h: No such file" in probe.stderr


def test_a_whole_other_toolkit_inside_an_environment_loses(box):
    ours, other = toolkit("12.1"), toolkit("12.9")
    command = [ours.nvcc, "-I", other.root / "include", "-I", other.include]
    for header in (CUB, "cuda_fp16.h"):
        assert inside(box.winner(header, *command), other.root)
        assert inside(box.winner(header, CUDASHIM, *command), ours.include)


def distribution_toolkit(box, cuda):
    """A system root in which, as on Debian, the toolkit's headers sit among the C library's."""
    root = box.root / "system"
    include = root / "usr/include"
    include.mkdir(parents=True)
    for entry in [*cuda.include.iterdir(), *Path("/usr/include").iterdir()]:
        if not (include / entry.name).exists():
            (include / entry.name).symlink_to(entry)
    (root / "usr/lib").mkdir()
    programs = root / "usr/lib/nvidia-cuda-toolkit/bin"
    link_tree(cuda.root / "bin", programs)
    (programs / "nvcc.profile").unlink()
    (programs / "nvcc.profile").write_text(f"PATH += {programs}:{cuda.root}/nvvm/bin:\n")
    (root / "usr/bin").mkdir()
    (root / "usr/bin/nvcc").write_text(f'#!/bin/sh\nexec {programs}/nvcc "$@"\n')
    (root / "usr/bin/nvcc").chmod(0o755)
    return root


@pytest.mark.parametrize("compiler", ["nvcc", "g++"])
def test_a_toolkit_among_the_c_librarys_headers(box, compiler):
    cuda = toolkit("12.1")
    root = distribution_toolkit(box, cuda)
    command = [root / "usr/bin/nvcc", "-Xcompiler"] if compiler == "nvcc" else ["g++"]
    command += [f"--sysroot={root}", "-isystem", stray("OLD")]
    assert inside(box.winner(CUB, *command), stray("OLD"))
    assert inside(box.winner(CUB, CUDASHIM, *command), cuda.include)
    box.cudashim(*command, "-c", box.write("m.cpp", "#include <cmath>\n#include <cstdlib>\n#include <cub/version.cuh>"))


def test_clangs_toolkit_beats_one_among_the_c_librarys_headers(box):
    root = distribution_toolkit(box, toolkit("12.9"))
    cuda = box.installer_layout(toolkit("12.1"))
    command = [program("clang++-19"), f"--cuda-path={cuda.root}", f"--sysroot={root}", "--gcc-toolchain=/usr"]
    command += ["--cuda-host-only", "--cuda-gpu-arch=sm_80"]
    assert inside(box.winner(CUB, *command, suffix=".cu"), toolkit("12.9").include)
    assert inside(box.winner(CUB, CUDASHIM, *command, suffix=".cu"), cuda.include)


def test_the_cross_target_that_nvcc_picks(box):
    cuda = box.installer_layout(toolkit("13.0"))
    arm = cuda.root / "targets/sbsa-linux"
    link_tree(cuda.base, arm)
    host = box.write(
        "cross/clang++", f'#!/bin/sh\nexec {program("clang++-19")} --target=aarch64-linux-gnu "$@"\n', True
    )
    command = [cuda.nvcc, "-ccbin", host, "-allow-unsupported-compiler", "-isystem", stray("QUIET")]
    for folder in (*libstdcxx(), "/usr/include/x86_64-linux-gnu"):  # For lack of Arm's libraries.
        command += ["-Xcompiler", f"-D__x86_64__,-isystem,{folder}"]
    assert inside(box.winner(CUB, *command), stray("QUIET"))
    assert inside(box.winner(CUB, CUDASHIM, *command), arm)
