"""A fault stops the compile with one clear line."""

import subprocess
import sys

import pytest

from cudashim.compilers import response_files
from support import CUDASHIM, logged, stray, toolkit

pytestmark = pytest.mark.quick


def one_line(result, status):
    assert result.returncode == status, result.stderr
    assert result.stderr.startswith("cudashim: ")
    assert result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.parametrize("compiler", ["nvcc", "g++-99", "/nowhere/nvcc", "no-such-thing"])
def test_a_missing_compiler(box, compiler):
    assert compiler in one_line(box.cudashim(compiler, "-c", "a.cu", env={"PATH": "/nowhere"}, check=False), 127)


def test_a_shim_with_nothing_behind_it(box):
    shims = box.shims()
    assert "gcc" in one_line(box.run(shims / "gcc", "-c", "a.c", env={"PATH": shims}, check=False), 127)


def test_a_compiler_that_cannot_be_run(box):
    assert "permission" in one_line(box.cudashim(box.write("bin/gcc"), "-c", "a.c", check=False), 126)


def test_a_script_that_calls_itself_through_cudashim(box):
    box.prepend_path(box.write("bin/gcc", f'#!/bin/sh\nexec {CUDASHIM} gcc "$@"\n', executable=True).parent)
    assert "keeps calling" in one_line(box.run("gcc", "-c", box.write("a.c"), check=False, timeout=60), 1)


def test_a_toolkit_that_is_none(box):
    result = box.cudashim("gcc", "-c", "a.c", env={"CUDASHIM_TOOLKIT": "/usr/share"}, check=False)
    assert "CUDASHIM_TOOLKIT=/usr/share" in one_line(result, 2)


def test_an_internal_fault_names_the_way_out(box):
    box.write("broken/sitecustomize.py", "import cudashim.plan.planner as p\np.plan_call = lambda *_: 1 / 0\n")
    command = [sys.executable, "-m", "cudashim"]
    environ = {**box.environ, "PYTHONPATH": str(box.work / "broken")}
    result = subprocess.run([*command, "gcc", "-c", "a.c"], env=environ, capture_output=True, text=True)
    assert "ZeroDivisionError" in one_line(result, 2)
    assert "CUDASHIM_DISABLE=1" in result.stderr
    debugged = subprocess.run(
        [*command, "gcc", "-c", "a.c"], env={**environ, "CUDASHIM_DEBUG": "1"}, capture_output=True
    )
    assert b"Traceback" in debugged.stderr and b"sitecustomize.py" in debugged.stderr


@pytest.mark.parametrize(("compiler", "naming"), [("gcc", "@{}"), ("nvcc", "-optf={}")])
@pytest.mark.parametrize(
    ("fault", "message"), [("cycle", "itself"), ("deep", "deeper"), ("bomb", "more than"), ("big", "MiB")]
)
def test_response_files_past_the_limits(box, compiler, naming, fault, message):
    depth = {"cycle": 2, "deep": response_files.MAX_DEPTH + 1, "bomb": 12, "big": 0}[fault]
    for level in range(depth):
        box.write(f"f{level}", f"{naming.format(f'f{level + 1}')} " * (10 if fault == "bomb" else 1))
    box.write(
        f"f{depth}", {"cycle": naming.format("f0"), "big": "-DX " * (response_files.MAX_BYTES // 4 + 1)}.get(fault, "")
    )
    result = box.cudashim(
        toolkit("13.0").nvcc if compiler == "nvcc" else "gcc", naming.format("f0"), "-c", "a.c", check=False
    )
    assert message in one_line(result, 2)


def test_additions_that_would_pass_nvccs_silent_limit(box):
    command = [toolkit("13.0").nvcc, "-isystem", stray("QUIET"), "-E", "./" * 1000 + "a.cpp"]
    box.write("a.cpp")  # Its long name counts for nvcc only, which keeps gcc's own limit out of the way.
    longest = max(map(len, box.run(*command, "--dryrun").stderr.split("\n")))
    box.write("long.rsp", "-I/" + "x" * 200 + " -DX=" + "x" * (128 * 1024 - longest - 240))
    box.run(*command, "-optf", "long.rsp")
    assert "cudashim's flags" in one_line(box.cudashim(*command, "-optf", "long.rsp", check=False), 1)


def test_help_and_version(box):
    assert "CUDASHIM_DISABLE" in box.cudashim("--help").stdout
    assert box.cudashim("--version").stdout.startswith("cudashim 0.")
    assert box.cudashim(check=False).returncode == 2


def test_the_log_has_one_whole_line_per_parallel_compile(box):
    environ = {**box.environ, "CUDASHIM_LOG": str(box.root / "log")}
    macros = [f'-DM{number}="\udcff\t{"x" * 100}"' for number in range(200)]
    names = [box.write(f"s{number}.c").name for number in range(24)]
    commands = [[CUDASHIM, "gcc", *macros, "-E", name] for name in names]
    compiles = [subprocess.Popen(command, env=environ, cwd=box.work, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in compiles] == [0] * len(names)
    records = logged(box.root / "log")
    assert sorted(record["sources"][0] for record in records) == sorted(names)
    assert all(record["command"] == record["argv"] == ["gcc", *macros, "-E", *record["sources"]] for record in records)
    assert records[0]["format"] == 1


def test_a_log_that_cannot_be_written_does_not_stop_the_compile(box):
    assert "CUDASHIM_LOG" in box.cudashim("gcc", "-c", box.write("a.c"), env={"CUDASHIM_LOG": "/nowhere/log"}).stderr
