"""A source that needs a header which only a stray CCCL has stays on that CCCL, and no program gets two."""

import json
import os

import pytest

from support import CUDASHIM, RUN, inside, program, stray, toolkit
from survey import headers_read

RETIRED = "cub/iterator/counting_input_iterator.cuh"
VERSION = "#include <cub/version.cuh>\n"
NEEDS_IT = f"{VERSION}#include <{RETIRED}>\n"


@pytest.fixture
def env(box):
    assert (stray("QUIET") / RETIRED).exists() and not (toolkit("13.0").cccl / RETIRED).exists()
    return box.conda_env(stray("QUIET"))


def releases(result):
    """Which copies of CUB and Thrust a command read, by its -M."""
    read = [path.resolve() for path in headers_read(result) if {"cub", "thrust"} & set(path.parts)]
    return {"stray" if inside(path, stray("QUIET")) else "toolkit" for path in read}


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (NEEDS_IT, []),
        (f'\ufeff{VERSION}  #  include "{RETIRED}"\r\n', []),
        (f'{VERSION}#include "../include/lib/inner.h"\n', []),
        (f"{VERSION}#include <lib/outer.h>\n", ["-Iinclude"]),
        (f"{VERSION}#include <installed.h>\n", []),
        (VERSION, ["-include", "include/lib/outer.h"]),
        (f"{VERSION}#if __has_include(<{RETIRED}>)\n#include <{RETIRED}>\n#endif\n", []),
        (f"{VERSION}#ifdef __CUDACC__\n#include <{RETIRED}>\n#endif\n", ["-MMD", "-MT", "x"]),
    ],
    ids=["direct", "as-saved", "quoted", "project", "env", "forced", "probed", "conditional"],
)
def test_a_source_that_needs_the_stray_copy_has_only_that_even_with_a_warm_plan(box, env, source, flags):
    box.write("include/lib/outer.h", '#include "inner.h"\n')
    box.write("include/lib/inner.h", f'#pragma once\n#include "outer.h"\n#include <{RETIRED}>\n')
    box.write(env / "installed.h", f"#include <{RETIRED}>\n")
    command = [toolkit("13.0").nvcc, "-I", env, *flags, "-M"]
    needy, plain = box.write("src/needy.cu", source), box.write("src/plain.cu", VERSION)
    assert releases(box.run(*command, needy)) == {"stray"}
    by_order_alone = box.run(
        command[0], "-I", box.conda_env(toolkit("13.0").cccl, name="first"), *command[1:], needy, check=False
    )
    assert by_order_alone.returncode or releases(by_order_alone) == {"stray", "toolkit"}
    for way in ([CUDASHIM], RUN):
        assert "-include" in flags or releases(box.run(*way, *command, plain)) == {"toolkit"}
        result = box.run(*way, *command, needy)
        assert releases(result) == {"stray"}
        assert f"<{RETIRED}> is only in {env}" in result.stderr


@pytest.mark.parametrize("compiler", ["nvcc", "g++", "clang++-19"])
@pytest.mark.parametrize("condition", ["CUB_VERSION < 300000", "CUB_VERSION > 0"])
def test_the_real_preprocessor_decides_about_a_condition(box, env, compiler, condition):
    cuda = toolkit("13.0")
    box.write(env / "cudnn.h")  # A header in both places makes the fix a view.
    box.write("project/cudnn.h")
    source = box.write("main.cpp", f"{VERSION}#if {condition}\n#include <{RETIRED}>\n#endif\n")
    command = [cuda.nvcc if compiler == "nvcc" else program(compiler), "-I", env, "-Iproject", "-isystem", cuda.include]
    result = box.cudashim(*command, "-M", "-MF", "main.d", source)
    read = box.cudashim(*command, "-M", source)
    is_needed = condition == "CUB_VERSION > 0"
    assert releases(read) == {"stray" if is_needed else "toolkit"}
    assert ("is only in" in result.stderr) == is_needed


def test_editing_a_header_changes_the_choice_both_ways(box, env):
    command = [toolkit("13.0").nvcc, "-I", env, "-M", box.write("main.cu", '#include "main.h"\n')]
    for text, release in [(VERSION, "toolkit"), (NEEDS_IT, "stray"), (VERSION, "toolkit")]:
        box.write("main.h", text)
        assert releases(box.cudashim(*command)) == {release}


def test_compdb_and_explain_show_what_runs(box, env):
    names = ["plain.cpp", "needy.cpp", "other.cpp"]
    commands = [["g++", "-I", str(env), "-I", str(toolkit("13.0").include), "-M", name] for name in names]
    for name in names:
        box.write(name, NEEDS_IT if name == "needy.cpp" else VERSION)
    entries = [{"directory": str(box.work), "file": words[-1], "arguments": words} for words in commands]
    box.write("compile_commands.json", json.dumps(entries))
    edited = [entry["arguments"] for entry in json.loads(box.cudashim("compdb", "compile_commands.json").stdout)]
    assert [releases(box.run(*words)) for words in edited] == [{"toolkit"}, {"stray"}, {"toolkit"}]
    assert json.loads(box.cudashim("explain", "--json", "--", *commands[1]).stdout)["command"] == edited[1]


def project(box, env, other, archived):
    cuda = toolkit("13.0")
    box.write("needy.cu", f"{NEEDS_IT}int needy() {{ return CUB_VERSION; }}\n")
    box.write("main.cu", f'#include <cstdio>\n{other}\nint needy();\nint main() {{ printf("%d %d", needy(), OWN); }}\n')
    box.write(
        "Makefile",
        f"app: main.o {'libneedy.a' if archived else 'needy.o'}\n\t{cuda.nvcc} -L{cuda.lib} -o $@ $^\n"
        "libneedy.a: needy.o\n\tar rc $@ $^\n"
        f"%.o: %.cu\n\t{cuda.nvcc} -I{env} -c $<\n",
    )


@pytest.mark.parametrize("archived", [False, True])
def test_run_refuses_a_program_of_two_releases_until_the_remedy_is_taken(box, env, archived):
    project(box, env, f"{VERSION}#define OWN CUB_VERSION", archived)
    for _ in ("built", "up to date"):
        result = box.run(*RUN, "make", check=False)
        assert result.returncode == 1 and "app has two releases of CCCL" in result.stderr
    box.write("cudashim.toml", result.stderr.rpartition("put `")[2].partition("`")[0])
    for name in ("main.o", "needy.o", "app"):
        os.unlink(box.work / name)
    box.run(*RUN, "make")
    assert box.run("./app").stdout == "101501 101501"


def test_run_accepts_a_program_whose_other_files_use_no_cccl(box, env):
    project(box, env, "#define OWN 0", archived=False)
    box.run(*RUN, "make")
    assert box.run("./app").stdout == "101501 0"
    box.write("needy.cu", (box.work / "needy.cu").read_text())
    box.run(*RUN, "make")
