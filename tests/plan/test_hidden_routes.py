"""Stray headers that arrive by a module, by a wrapper script, or by a route that passes the search order by."""

import shutil

import pytest

from projects import GUARD
from support import CUDASHIM, RUN, inside, link_tree, logged, part, program, stray, toolkit

CUB = "cub/version.cuh"


def warm_and_cold(box, *command, **options):
    """The file that wins, which has to be the same with the cache and without it."""
    warm = box.winner(CUB, CUDASHIM, *command, **options)
    env = {**options.pop("env", {}), "CUDASHIM_CACHE_DIR": box.root / "cold"}
    assert box.winner(CUB, CUDASHIM, *command, env=env, **options) == warm
    shutil.rmtree(box.root / "cold")
    return warm


@pytest.mark.parametrize("route", ["CPATH", "CMAKE_PREFIX_PATH", "CMakeCache.txt", "Spack"])
def test_a_copy_in_a_modules_prefix(box, route):
    cuda, prefix = toolkit("13.0"), box.root / "software/cub/1.16"
    link_tree(stray("OLD"), prefix / "include")
    flags = [] if route == "CPATH" else ["-I", prefix / "include"]
    env = {route: prefix / "include" if route == "CPATH" else f"/nowhere:{prefix}"}
    box.write("CMakeCache.txt", f"CMAKE_PREFIX_PATH:STRING=/nowhere;{prefix}\n" * (route == "CMakeCache.txt"))
    (prefix / (".spack" if route == "Spack" else "lib")).mkdir()
    assert inside(box.winner(CUB, cuda.nvcc, *flags, env=env), prefix)
    assert inside(box.winner(CUB, CUDASHIM, cuda.nvcc, *flags, env=env), cuda.include)


def test_a_projects_own_copy_wins_though_a_variable_names_it(box):
    link_tree(stray("OLD"), box.work / "deps/include")
    env = {"CPATH": box.work / "deps/include", "CMAKE_PREFIX_PATH": box.work / "deps"}
    assert inside(box.winner(CUB, CUDASHIM, toolkit("13.0").nvcc, env=env), box.work)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19", "nvcc"])
def test_by_iquote(box, compiler):
    cuda, env = toolkit("13.0"), box.conda_env(stray("QUIET"))
    (env / "library.h").touch()
    box.write("m.cpp", GUARD.replace("<cub/version.cuh>", '"cub/version.cuh"') + '#include "library.h"')
    command = [cuda.nvcc, "-Xcompiler"] if compiler == "nvcc" else [program(compiler), "-std=c++17", "-I", cuda.include]
    command += [f"-iquote{env}", "-c", "m.cpp"]
    assert "stray CUB" in box.run(*command, check=False).stderr
    box.cudashim(*command, env={"CUDASHIM_LOG": "log"})
    box.cudashim(*logged(box.work / "log")[0]["command"], env={"CUDASHIM_LOG": "log"})
    assert logged(box.work / "log")[1]["fixes"] == [], "twice equals once"


@pytest.mark.parametrize("option", ["-Xarch_device", "-Xarch_sm_90"])
def test_for_the_device_only(box, option):
    cuda, env = box.installer_layout(toolkit("12.1")), box.conda_env(stray("QUIET"))
    (env / "library.h").touch()
    box.write("k.cu", GUARD + "#if __has_include(<library.h>) != defined(__CUDA_ARCH__)\n#error moved\n#endif")
    command = [program("clang++-19"), f"--cuda-path={cuda.root}", "--offload-arch=sm_90", option, f"-I{env}"]
    assert "stray CUB" in box.run(*command, "-fsyntax-only", "k.cu", check=False).stderr
    box.cudashim(*command, "-fsyntax-only", "k.cu")


@pytest.mark.parametrize("flags", ["-I {env}", "-isystem {env}", "-Xcompiler -idirafter,{env}"])
def test_from_a_neighbour_in_the_environment(box, flags):
    cuda, env = toolkit("12.1"), box.conda_env(stray("OLD"))
    (env / "library.h").write_text('#pragma once\n#include "helper.h"\n#include "inner.h"\n')
    (env / "inner.h").write_text('#include "cub/version.cuh"\nconst char *where = __FILE__;\n')
    (env / "helper.h").write_text("#define FROM_ENV 1\n")
    box.write("own/helper.h", "#error the project's own")
    source = box.write("m.cpp", f"#include <library.h>\n{GUARD.partition(chr(10))[2]}static_assert(FROM_ENV);")
    command = [cuda.nvcc, "-Iown", *flags.format(env=env).split(), "-MD", "-c", source]
    assert "stray CUB" in box.run(*command, check=False).stderr
    assert "1 fixed" in box.run(*RUN, *command).stderr
    assert bytes(env / "inner.h") in (box.work / "m.o").read_bytes()
    (env / "inner.h").write_text('#include "cub/version.cuh"\n#error edited\n')
    assert "edited" in box.cudashim(*command, check=False).stderr


def test_condas_nvcc_script_follows_cuda_home(box):
    script = part("nvcc-script") / "bin/nvcc"
    for release in ("12.1", "13.0", "12.1"):
        env = {"CUDA_HOME": toolkit(release).root, "CXX": "g++"}
        assert inside(warm_and_cold(box, script, "-I", stray("QUIET"), env=env), toolkit(release).include)


@pytest.mark.parametrize("way", [[CUDASHIM], RUN], ids=["launcher", "run"])
def test_a_host_compiler_that_follows_a_variable(box, way):
    """As Open MPI's follows OMPI_CPPFLAGS, and Spack's wrapper its own."""
    cuda, first, second = toolkit("13.0"), box.conda_env(stray("QUIET"), name="a"), box.conda_env(name="b")
    (first / "only_first.h").touch()
    wrapper = box.write("bin/mpicxx", '#!/bin/sh\nexec g++ $OMPI_CPPFLAGS "$@"\n', executable=True)
    for env in (first, second):
        box.write("m.cpp", f"{GUARD}#if __has_include(<only_first.h>) != {int(env == first)}\n#error stale\n#endif")
        box.run(*way, cuda.nvcc, "-ccbin", wrapper, "-c", "m.cpp", env={"OMPI_CPPFLAGS": f"-isystem {env}"})


@pytest.mark.parametrize(
    "reading", ['root=$(cat "$(dirname "$0")/choice")', ". $HOME/settings", "root=$(readlink current)"]
)
def test_a_script_that_follows_a_file(box, reading):
    script = box.write("bin/nvcc", f'#!/bin/sh\n{reading}\nexec "$root/bin/nvcc" "$@"\n', executable=True)
    box.write("bin/choice")
    box.write(box.home / "settings", f"root=$(cat {box.work}/bin/choice)")
    for release in ("12.1", "13.0"):
        box.write("bin/choice", str(toolkit(release).root))
        (box.work / "current").unlink(missing_ok=True)
        (box.work / "current").symlink_to(toolkit(release).root)
        assert inside(warm_and_cold(box, script, "-I", stray("QUIET")), toolkit(release).include)


@pytest.mark.parametrize("text", ['exec /usr/bin/g++ "$@"', 'flags=$(echo $MPI_FLAGS)\nexec g++ $flags "$@"'])
def test_a_script_whose_answer_holds_is_asked_once(box, text):
    script = box.write("bin/g++", f"#!/bin/sh\n{text}\n", executable=True)
    traces = []
    for _ in range(3):  # A wrapper is asked again when a new minute starts.
        box.run(
            program("strace"),
            "-fe",
            "trace=execve",
            "-o",
            box.root / "trace",
            CUDASHIM,
            script,
            "-E",
            box.write("m.cpp"),
        )
        traces.append((box.root / "trace").read_text())
    assert "cudashim-probe" in traces[0] and not all("cudashim-probe" in trace for trace in traces[1:])


@pytest.mark.parametrize("change", ["edited", "added", "another release"])
def test_a_change_deep_inside_an_environments_copy(box, change):
    cuda, env = toolkit("12.1"), box.conda_env()
    shutil.copytree(cuda.include / "cub", env / "cub")
    assert inside(warm_and_cold(box, cuda.nvcc, "-I", env), env)
    name = {"edited": "cub/block/block_scan.cuh", "added": "cub/block/new.cuh"}.get(change, CUB)
    (env / name).write_text("#define CUB_VERSION 101600\n")
    assert inside(warm_and_cold(box, cuda.nvcc, "-I", env), cuda.include if name == CUB else env)


def test_a_dist_info_that_appears_later(box):
    cuda, site = toolkit("13.0"), box.root / "target"
    link_tree(stray("QUIET"), site / "package/include")
    assert inside(warm_and_cold(box, cuda.nvcc, "-I", site / "package/include"), site)
    box.write(site / "package-1.dist-info/RECORD", f"package/include/{CUB},,\n")
    assert inside(warm_and_cold(box, cuda.nvcc, "-I", site / "package/include"), cuda.include)


@pytest.mark.parametrize("text", ["-DA \\\n-I{env}", "'-DA=\\' -I{env}", "-DA\\\n -I{env}"])
def test_gcc_16_reads_backslashes_in_a_response_file_as_a_shell_does(box, text):
    box.write("flags", text.format(env=stray("QUIET")))
    command = [part("conda-gcc-16") / "bin/g++", "@flags", "-I", toolkit("13.0").include]
    assert inside(box.winner(CUB, *command), stray("QUIET"))
    assert inside(box.winner(CUB, CUDASHIM, *command), toolkit("13.0").include)


@pytest.mark.parametrize(("compiler", "suffix"), [("gcc-16", ".ixx"), ("clang++-22", ".CC"), ("clang++-22", ".CXX")])
def test_rarer_suffixes(box, compiler, suffix):
    command = [part("conda-gcc-16") / "bin/g++" if compiler == "gcc-16" else program(compiler), "-I", stray("QUIET")]
    command += ["-I", toolkit("13.0").include]
    assert inside(box.winner(CUB, *command, suffix=suffix), stray("QUIET"))
    assert inside(box.winner(CUB, CUDASHIM, *command, suffix=suffix), toolkit("13.0").include)
