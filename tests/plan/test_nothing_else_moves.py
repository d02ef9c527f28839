"""Chosen headers stay chosen, other headers stay where they were, and no new warning appears."""

import shutil

import pytest

from support import CUDASHIM, QUIET_PROGRAM, inside, libstdcxx, link_tree, logged, program, stray, toolkit

CUB = "cub/version.cuh"
STRICT = ["-Wall", "-Wextra", "-Werror"]


@pytest.mark.parametrize(
    ("release", "flags"),
    [
        ("12.1", ["-I", "NEW", "-isystem", "OLD", "-isystem", "TK"]),
        ("13.0", ["-isystem", "NEW", "-isystem", "OLD"]),
        ("13.0", ["-isystem", "NEW"]),
        ("12.1", ["-isystem", "NEW", "-isystem", "TK"]),
    ],
)
def test_a_newer_cccl_that_beat_the_toolkit_still_does(box, release, flags):
    cuda = toolkit(release)
    paths = {"NEW": stray("NEW"), "OLD": stray("OLD"), "TK": cuda.include}
    command = [cuda.nvcc, *(paths.get(flag, flag) for flag in flags), "-std=c++17"]
    assert box.winner(CUB, CUDASHIM, *command) == box.winner(CUB, *command) == stray("NEW") / CUB


def test_an_environment_whose_only_cuda_headers_are_a_newer_cccl(box):
    command = [CUDASHIM, toolkit("13.0").nvcc, "-isystem", box.conda_env(stray("NEW"))]
    assert inside(box.winner(CUB, *command), stray("NEW"))


@pytest.mark.parametrize("flaw", ["incomplete", "with another runtime"])
def test_a_newer_cccl_that_is_not_a_choice(box, flaw):
    env = box.conda_env(stray("NEW"), *([stray("RT118")] if flaw != "incomplete" else []))
    if flaw == "incomplete":
        (env / "thrust").unlink()
    assert inside(box.winner(CUB, CUDASHIM, toolkit("13.0").nvcc, "-isystem", env), toolkit("13.0").include)


def test_a_projects_own_older_cub(box):
    link_tree(stray("OLD"), box.work / "third_party")
    command = [CUDASHIM, toolkit("12.1").nvcc, "-I", "third_party", "-isystem", stray("QUIET")]
    assert inside(box.winner(CUB, *command), box.work)


def test_a_view_does_not_overtake_a_vendored_copy_that_is_searched_last(box):
    shutil.copytree(stray("OLD"), box.work / "third_party")
    command = ["g++", "-idirafter", "third_party", "-idirafter", stray("QUIET"), "-I", toolkit("13.0").include]
    assert inside(box.winner(CUB, CUDASHIM, *command), box.work)


def test_a_name_such_as_conda_means_nothing(box):
    link_tree(stray("QUIET"), box.work / "miniconda3/envs/x/include")
    assert inside(box.winner(CUB, CUDASHIM, toolkit("13.0").nvcc, "-Iminiconda3/envs/x/include"), box.work)


def test_a_toolkit_that_already_wins_is_not_demoted(box):
    cuda = toolkit("12.1")
    env = {"CPATH": stray("OLD"), "CUDASHIM_LOG": box.root / "log"}
    assert inside(box.winner(CUB, CUDASHIM, cuda.nvcc, env=env), cuda.include)
    assert logged(box.root / "log")[0]["fixes"] == []


def test_a_faithful_copy_of_the_toolkits_headers_is_left_alone(box):
    cuda = toolkit("12.1")
    env = box.conda_env()
    shutil.copytree(cuda.include / "cub", env / "cub")
    box.winner(CUB, CUDASHIM, cuda.nvcc, "-I", env, "-I", cuda.root / "include", env={"CUDASHIM_LOG": box.root / "log"})
    assert logged(box.root / "log")[0]["fixes"] == []


def test_cudnn_stays_with_the_environment_whose_library_gets_linked(box):
    cuda = box.installer_layout(toolkit("12.1"))
    env = box.conda_env(stray("OLD"))
    for folder in (env, cuda.include):
        (folder / "cudnn.h").write_text(f"// {folder}")
    command = [CUDASHIM, cuda.nvcc, "-isystem", env, "-isystem", cuda.include]
    assert inside(box.winner(CUB, *command), cuda.include)
    assert box.winner("cudnn.h", *command) == env / "cudnn.h"
    box.run(*command, box.write("main.cu", QUIET_PROGRAM), "-g", "-Xcompiler", "-Werror")
    assert box.run("./a.out").stdout == str(cuda.cub_version)
    assert b"/cudashim/" not in (box.work / "a.out").read_bytes()


def test_a_header_shared_with_a_later_directory_stays_with_the_environment(box):
    cuda = toolkit("13.0")
    env = box.conda_env(stray("QUIET"))
    (env / "common.h").touch()
    box.write("later/common.h")
    command = [CUDASHIM, cuda.nvcc, "-I", env, "-I", "later"]
    assert inside(box.winner(CUB, *command), cuda.include)
    assert box.winner("common.h", *command) == env / "common.h"


def test_a_project_header_with_a_toolkit_headers_name_is_not_overtaken(box):
    cuda = toolkit("12.1")
    own = box.write("own/math_constants.h")
    command = [CUDASHIM, "g++", "-isystem", stray("OLD"), "-isystem", "own", "-isystem", cuda.include]
    assert inside(box.winner(CUB, *command), cuda.include)
    assert box.winner("math_constants.h", *command) == own


def test_a_header_that_only_the_stray_copy_has_is_still_found(box):
    env = box.conda_env()
    shutil.copytree(stray("QUIET") / "cub", env / "cub")
    (env / "cub/retired.cuh").touch()
    assert box.winner("cub/retired.cuh", CUDASHIM, toolkit("13.0").nvcc, "-I", env) == env / "cub/retired.cuh"


def test_system_headers_stay_system_headers(box):
    cuda = toolkit("12.1")
    env = box.conda_env(stray("OLD"))
    (env / "sloppy.h").write_text("inline void f() { int unused; }")
    source = box.write("m.cpp", "#include <sloppy.h>\n#include <cuda_runtime.h>\n#include <cuda_fp16.h>\n")
    flags = [*STRICT, "-Wold-style-cast", "-Wundef", "-Wpedantic", "-Wmissing-include-dirs", "-c", source]
    assert box.cudashim("g++", "-isystem", env, "-isystem", cuda.include, *flags).stderr == ""


def test_the_toolkits_headers_stay_system_headers_when_no_directory_can_move(box):
    env = box.conda_env()
    (env / "cuda_fp16.h").touch()
    (env / "common.h").write_text("#define FROM_ENV")
    box.write("later/common.h", "#error overtaken")
    source = box.write("m.cpp", "#include <common.h>\n#include <cuda_fp16.h>\n")
    command = ["g++", "-I", env, "-Ilater", "-isystem", toolkit("12.1").include, *STRICT, "-Wold-style-cast", "-MMD"]
    box.run(*command, "-c", source)
    assert box.cudashim(*command, "-c", source).stderr == ""
    assert "/common.h" in (box.work / "m.d").read_text()
    assert box.cudashim(*(word for word in command if word != "-Werror"), "-c", source).stderr == ""
    assert inside(box.winner("cuda_fp16.h", CUDASHIM, *command[:-1]), toolkit("12.1").include)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_include_next_from_the_environment_still_reaches_the_next_directory(box, compiler):
    cuda, env = toolkit("12.1"), box.conda_env(stray("OLD"))
    (env / "wrapped.h").write_text("#ifndef WRAPPER\n#define WRAPPER\n#include_next <wrapped.h>\n#endif")
    box.write("later/wrapped.h", "int inner;")
    command = [program(compiler), "-Werror", "-I", env, "-isystem", cuda.include, "-isystem", "later"]
    source = box.write("m.cpp", "#include <wrapped.h>\nint *p = &inner;")
    for launcher in ([], [CUDASHIM]):
        box.run(*launcher, *command, "-MMD", "-c", source)
    assert inside(box.winner(CUB, CUDASHIM, *command), cuda.include)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_view_leaves_the_environments_other_headers_as_they_were(box, compiler):
    cuda, env = toolkit("12.1"), box.conda_env(stray("QUIET"))
    (env / "library.h").write_text('#include "../config.h"\n#if !__has_include_next(<library.h>)\n__FILE__\n#endif')
    (env.parent / "config.h").write_text("from_env")
    box.write("project/config.h", "from_project")
    box.write("project/include/own.h")
    command = [program(compiler), "-Werror", "-MMD", f"-ffile-prefix-map={box.root}=/X", "-Iproject/include", "-I", env]
    command += ["-isystem", cuda.include]
    preprocess = ["-E", "-P", box.write("m.cpp", "#include <library.h>")]
    assert box.cudashim(*command, *preprocess).stdout.split() == ["from_env", '"/X/env/include/library.h"']
    assert box.run(*command, *preprocess).stdout.split() == ["from_env", '"/X/env/include/library.h"']
    assert "/views/" in box.cudashim("explain", "--json", "--", *command, *preprocess).stdout


@pytest.mark.parametrize("warnings", [[], ["-Werror"]])
@pytest.mark.parametrize("option", ["-ffile-prefix-map", "-fdebug-prefix-map"])
def test_the_builds_prefix_map_covers_what_a_view_shows(box, option, warnings):
    cuda, env = toolkit("12.1"), box.conda_env(stray("QUIET"))
    (env / "library.h").touch()
    source = box.write("m.cpp", "#include <thrust/pair.h>\nthrust::pair<int, int> p(1, 2);")
    flags = ["-g", "-MD", "-MMD", *warnings, f"{option}={cuda.root}=/mapped", "-I", env, "-isystem", cuda.include]
    box.cudashim("g++", *flags, "-c", source)
    built = (box.work / "m.o").read_bytes()
    assert b"/mapped/" in built and bytes(cuda.root) not in built and b"/views/" not in built
    assert '"stray"' not in box.cudashim("audit", "--json", ".", check=False).stdout


def test_a_header_that_only_sounds_like_cudas_stays_in_the_depfile(box):
    env = box.conda_env(stray("OLD"))
    (env / "cuda_utils.h").touch()
    source = box.write("m.cpp", "#include <cuda_utils.h>")
    assert "cuda_utils.h" in box.cudashim("g++", "-MM", "-I", env, "-isystem", toolkit("12.1").include, source).stdout


@pytest.mark.parametrize("libcudacxx", ["libcudacxx/include", "libcudacxx"])
def test_a_newer_cccl_that_a_package_keeps_in_three_directories(box, libcudacxx):
    package = box.root / "site-packages/package/cccl"
    parts = {"cub": "cub", "thrust": "thrust", "cuda": libcudacxx, "nv": libcudacxx}
    for name, folder in parts.items():
        link_tree(stray("NEW") / name, package / folder / name)
    flags = [f"-I{package / folder}" for folder in dict.fromkeys(parts.values())]
    for header in (CUB, "cuda/std/utility"):
        assert inside(box.winner(header, CUDASHIM, toolkit("13.0").nvcc, *flags), package)


def test_a_projects_own_include_directory_after_a_virtualenv_was_made_in_its_root(box):
    link_tree(stray("QUIET") / "cub", box.work / "include/cub")
    for name in ("pyvenv.cfg", "setup.py"):
        box.write(name)
    assert inside(box.winner(CUB, CUDASHIM, toolkit("13.0").nvcc, "-Iinclude"), box.work)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_the_environments_other_headers_stay_in_the_depfile(box, compiler):
    cuda = toolkit("13.0")
    env = box.conda_env(stray("QUIET"))
    (env / "library.h").touch()
    source = box.write(
        "m.cpp", "#include <library.h>\n#include <cub/version.cuh>\nstatic_assert(CUB_VERSION > 300000);"
    )
    box.cudashim(program(compiler), "-std=c++17", "-I", env, "-isystem", cuda.include, "-MMD", "-c", source)
    assert f"{env}/library.h" in (box.work / "m.d").read_text()


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_prefix_maps_keep_matching(box, flag):
    cuda = toolkit("13.0")
    env = box.conda_env(stray("QUIET"), name="e")
    (env / "where.h").write_text("__FILE__")
    link = box.root / "a-longer-name-for-it"
    link.symlink_to(env)
    command = ["g++", flag, link, "-isystem", cuda.include, f"-ffile-prefix-map={link}=X", "-E", "-P"]
    command.append(box.write("f.cpp", "#include <where.h>"))
    assert box.cudashim(*command).stdout == box.run(*command).stdout


@pytest.mark.parametrize(("name", "flags"), [("a.s", []), ("a.ii", []), ("a.txt", ["-x", "assembler"])])
def test_inputs_that_are_not_preprocessed_get_no_flags(box, name, flags):
    env = {"CPATH": stray("QUIET"), "CUDASHIM_TOOLKIT": toolkit("13.0").root}
    assert box.cudashim(program("clang++-19"), "-Werror", "-c", *flags, box.write(name), env=env).stderr == ""


def test_nothing_is_appended_after_a_double_dash(box):
    source = box.write("m.cpp", "#include <cuda/std/utility>")
    box.cudashim(program("clang++-19"), "-c", "-I", toolkit("13.0").include, "--", source)
    assert (box.work / "m.o").exists()


def test_clangs_wrappers_stay_out_of_plain_cxx(box):
    flags = [word for folder in libstdcxx() for word in ("-isystem", folder)]
    source = box.write("m.cpp", "#include <algorithm>")
    assert box.cudashim(program("clang++-19"), "-nostdinc++", *flags, "-c", source).stderr == ""


@pytest.mark.parametrize("compiler", ["g++", "clang++-19", "clang++-22", "nvcc"])
def test_objects_are_identical_in_a_clean_environment(box, compiler):
    cuda = toolkit("13.0")
    source = box.write("m.cpp", "#include <cuda_runtime.h>\n#include <vector>\nconst char *f() { return __FILE__; }")
    command = [cuda.nvcc if compiler == "nvcc" else program(compiler), "-g", "-I", cuda.include, "-c", source]
    box.run(*command)
    direct = (box.work / "m.o").read_bytes()
    (box.work / "m.o").unlink()
    box.cudashim(*command)
    assert (box.work / "m.o").read_bytes() == direct


def test_device_code_is_identical_in_a_clean_environment(box):
    command = [toolkit("13.0").nvcc, "-cubin", box.write("k.cu", QUIET_PROGRAM)]
    box.run(*command, "-o", "direct")
    box.cudashim(*command, "-o", "launched")
    assert (box.work / "direct").read_bytes() == (box.work / "launched").read_bytes()
