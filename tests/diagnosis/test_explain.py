import json
import os
import shlex

import pytest

from support import program, search_list, stray, toolkit


def explain(box, *command, options=(), **keywords):
    return json.loads(box.cudashim("explain", "--json", *options, "--", *command, **keywords).stdout)


def listed_by_compiler(box, command, **keywords):
    verbose = ["-Xcompiler", "-v"] if command[0].endswith("nvcc") else ["-v"]
    return search_list(box.run(*command, *verbose, **keywords).stderr)


@pytest.mark.parametrize(
    ("compiler", "flags", "variables"),
    [
        ("13.0", "-isystem {env}", {}),
        ("13.0", "-I {env} -Xcompiler -idirafter,.", {}),
        ("12.1", "--options-file flags.rsp", {}),
        ("12.1", "-isystem {toolkit}", {"CPATH": "{env}"}),
        ("12.1", "", {"NVCC_PREPEND_FLAGS": "-I{env}"}),
        ("g++", "@flags.rsp", {}),
        ("clang++-19", "-I {env} -I {toolkit}", {}),
    ],
)
def test_both_orders_are_the_compilers_own(box, compiler, flags, variables):
    cuda = toolkit(compiler if compiler[0].isdigit() else "13.0")
    names = {"env": box.conda_env(stray("OLD")), "toolkit": cuda.include}
    box.write("flags.rsp", "-isystem {env} -isystem {toolkit}".format(**names))
    env = {name: value.format(**names) for name, value in variables.items()}
    command = [str(cuda.nvcc) if compiler[0].isdigit() else program(compiler), *flags.format(**names).split()]
    command += ["-E", str(box.write("e.cpp"))]
    report = explain(box, *command, env=env)
    assert report["before"] == listed_by_compiler(box, command, env=env)
    assert not (box.home / ".local").exists(), "explain writes no view"
    box.cudashim(*command, env=env)
    assert report["after"] == listed_by_compiler(box, report["command"], env={**env, **dict.fromkeys(report["unset"])})
    assert report["after"] != report["before"]


def test_it_names_groups_origins_rules_and_versions(box):
    cuda, env = toolkit("13.0"), box.conda_env(stray("OLD"))
    box.write("flags.rsp", f"-isystem {env}")
    command = [cuda.nvcc, "-optf", "flags.rsp", "-c", "a.cu"]
    report = explain(box, *command)
    [before] = [entry for entry in report["before_details"] if entry["path"] == str(env)]
    assert (before["groups"], before["origin"]) == (["env"], "@flags.rsp")
    [moved] = [entry for entry in report["after_details"] if entry["rules"]]
    assert os.path.samefile(moved["path"], cuda.cccl)
    assert moved["rules"] == ["toolkit-before-env"]
    [cub] = [contest for contest in report["contested"] if contest["name"] == "cub"]
    assert (cub["changed"], cub["before"]["release"], cub["winner"]["release"]) == (True, "CUB 1.16.0", "CUB 3.0.1")
    text = box.cudashim("explain", "--", *command).stdout
    assert all(word in text for word in ("Before", "After", "toolkit-before-env", "CUB 1.16.0", "@flags.rsp"))
    assert text.startswith("cudashim changes this command, by 1 rule.\n  toolkit-before-env:")
    assert sorted(os.listdir(box.work)) == ["flags.rsp"]


def test_a_header_is_traced_to_the_file_that_the_compiler_takes(box):
    command = [toolkit("13.0").nvcc, "-isystem", box.conda_env(stray("OLD"))]
    trace = explain(box, *command, "-c", "a.cpp", options=["--header", "cub/version.cuh"])["header"]
    assert trace["before"][0]["real_path"] == str(box.winner("cub/version.cuh", *command))
    assert trace["after"][0]["real_path"] == str(box.winner("cub/version.cuh", "cudashim", *command))
    assert trace["before"][0]["package"] == "conda package cub 1.16.0"
    assert "not found" in box.cudashim("explain", "--header", "no/such.h", "--", *command, "-c", "a.cpp").stdout


def test_a_view_counts_as_the_directory_it_shows(box):
    cuda, env = box.installer_layout(toolkit("13.0")), box.conda_env(stray("OLD"))
    (env / "cudnn.h").write_text("// env")
    (cuda.include / "cccl/cudnn.h").write_text("// toolkit")
    report = explain(box, cuda.nvcc, "-isystem", env, "-c", "a.cu")
    contests = {contest["name"]: contest for contest in report["contested"]}
    assert "`explain` does not write" in box.cudashim("explain", "--", cuda.nvcc, "-isystem", env, "-c", "a.cu").stdout
    assert report["views"] and not any(map(os.path.exists, report["views"]))
    assert "view" in [fix["action"] for fix in report["fixes"]]
    assert [loser["release"] for loser in contests["cub"]["losers"]] == ["CUB 1.16.0"]
    assert (contests["cudnn.h"]["changed"], contests["cudnn.h"]["winner"]["directory"]) == (False, str(env))


def test_a_clean_command_and_a_disabled_launcher_change_nothing(box):
    nvcc = str(toolkit("13.0").nvcc)
    clean = explain(box, nvcc, "-c", "a.cu")
    assert (clean["command"], clean["contested"], clean["findings"]) == ([nvcc, "-c", "a.cu"], [], [])
    command = [nvcc, "-isystem", str(box.conda_env(stray("OLD"))), "-E", str(box.write("e.cpp"))]
    off = explain(box, *command, env={"CUDASHIM_DISABLE": "1"})
    assert off["command"] == command
    assert off["before"] == off["after"] == listed_by_compiler(box, command)


@pytest.mark.parametrize(
    "arguments",
    [
        "--json src/a.cu",
        "a.cu --json",
        "--json -p build src/a.cu",
        "build/compile_commands.json src/a.cu --json",
    ],
)
def test_one_source_of_a_database(box, arguments):
    words = [str(toolkit("13.0").nvcc), "-isystem", str(box.conda_env(stray("OLD"))), "-c", "../src/a.cu"]
    entry = {"directory": str(box.work / "build"), "command": shlex.join(words), "file": "../src/a.cu"}
    box.write("build/compile_commands.json", json.dumps([{**entry, "file": "b.cu", "command": "false"}, entry]))
    report = json.loads(box.cudashim("explain", *arguments.split()).stdout)
    assert report["command"] == explain(box, *words, cwd=box.work / "build")["command"] != words


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "give either"),
        ("-- nvcc -c a.cu", 127, "no such compiler"),
        ("a.cu", 2, "found no compile_commands.json"),
        ("-p db.json c.cu", 2, "db.json: no entry for c.cu"),
        ("-p db.json a.cu", 2, "give more of its path"),
    ],
)
def test_bad_usage(box, arguments, status, message):
    box.write("db.json", json.dumps([{"directory": "/", "file": f"{x}/a.cu", "command": "cc"} for x in "xy"]))
    result = box.cudashim("explain", *arguments.split(), check=False)
    assert result.returncode == status
    assert message in result.stderr


@pytest.mark.parametrize("warnings", [[], ["-Werror"]])
def test_a_view_counts_as_the_copy_that_it_shows(box, warnings):
    cuda, env = toolkit("12.1"), box.conda_env(stray("QUIET"))
    (env / "library.h").touch()
    command = ["g++", *warnings, "-MMD", "-I", env, "-isystem", cuda.include, "-c", "m.cpp"]
    report = json.loads(box.cudashim("explain", "--json", "--header", "cub/cub.cuh", "--", *command).stdout)
    cub = next(contest for contest in report["contested"] if contest["name"] == "cub")
    assert "/views/" in cub["winner"]["directory"]
    assert [copy["release"] for copy in (cub["winner"], *cub["losers"])] == ["CUB 2.0.1", "CUB 1.15.1"]
    assert report["header"]["after"][0]["real_path"] == str((cuda.include / "cub/cub.cuh").resolve())
