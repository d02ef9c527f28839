"""`run` answers the hook itself where that is safe and quick, and otherwise the launcher does."""

import os
import socket
import subprocess
import sys

import pytest

from projects import GUARD
from support import RUN, logged, missing, python_script, stray, toolkit


@pytest.fixture
def compile_line(box):
    box.write("m.cpp", GUARD)
    return f"g++ -I {stray('QUIET')} -I {toolkit('13.0').include} -fsyntax-only m.cpp"


@pytest.mark.quick
def test_with_new_flags_it_answers_what_the_launcher_would(box, compile_line):
    box.cudashim(*compile_line.split(), env={"CUDASHIM_LOG": "log", "CUDASHIM_HOOK": "set"})
    # With the launcher out of action, only `run` can have fixed this.
    box.run(*RUN, "sh", "-ec", f'chmod -x "$CUDASHIM_HOOK"; {compile_line}', env={"CUDASHIM_LOG": "log"})
    by_launcher, by_run = logged(box.work / "log")
    assert {**by_launcher, "time": 0} == {**by_run, "time": 0}


def test_killing_run_costs_no_compile(box, compile_line):
    script = (
        f"for n in 1 2 3 4 5 6; do ({compile_line} -DN=$n; echo $? >> statuses) & test $n = 3 && kill -9 $PPID; done"
    )
    # The output's pipes stay open until the orphaned build is done.
    assert box.run(*RUN, "sh", "-c", f"{script}; wait", check=False).returncode == -9
    assert (box.work / "statuses").read_text() == "0\n" * 6


def test_a_slow_probe_holds_up_no_other_compile(box, compile_line):
    """The probe ends only once the other compile is done."""
    slow = '#!/bin/sh\ntouch probing; until test -e done; do sleep 0.05; done; exec g++ "$@"\n'
    box.write("slow/g++", slow, executable=True)
    box.write("k.cpp")
    waiting = f"{toolkit('13.0').nvcc} -ccbin slow/g++ -c k.cpp &" * 4
    script = f"{compile_line}; {waiting} until test -e probing; do sleep 0.05; done; {compile_line}; touch done; wait"
    assert "6 compiles seen, 2 fixed" in box.run(*RUN, "sh", "-ec", script, timeout=100).stderr


def test_a_sandbox_that_sees_other_files_is_planned_by_what_it_sees(box):
    if os.geteuid():
        missing("root")
    clean, polluted = box.conda_env(name="clean"), box.conda_env(stray("QUIET"))
    box.write("m.cpp", GUARD)
    line = f"g++ -I {clean} -I {toolkit('13.0').include} -fsyntax-only m.cpp"
    script = f"{line}; unshare -m sh -ec 'mount --bind {polluted} {clean}; {line}'"
    assert "2 compiles seen" in box.run(*RUN, "sh", "-ec", script).stderr


def test_a_response_file_on_one_of_the_callers_descriptors(box, compile_line):
    box.write("flags", compile_line.removeprefix("g++"))
    box.run(*RUN, "bash", "-ec", f"{compile_line}; g++ @/dev/fd/3 3<flags; g++ @/dev/stdin <flags")


def test_it_serves_only_its_own_user(box, compile_line):
    if os.geteuid():
        missing("root")
    client = """
import json, os, socket
os.seteuid(65534)
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect("\\0" + os.environ["CUDASHIM_RUN"])
    assert connection.recv(1) == b"", "it hangs up without waiting for a message"
"""
    box.run(*RUN, box.write("client", python_script(client), executable=True), timeout=30)


def test_the_hook_takes_no_answer_from_another_user(box, compile_line):
    if os.geteuid():
        missing("root")
    address = f"cudashim-test-{os.getpid()}"
    os.seteuid(65534)
    try:
        other = socket.socket(socket.AF_UNIX)
        other.bind(f"\0{address}")
        other.listen()
    finally:
        os.seteuid(0)
    with other:
        box.run("bash", "-ec", f'eval "$(cudashim env)"; {compile_line}', env={"CUDASHIM_RUN": address})
        connection, _ = other.accept()
        with connection:
            assert connection.recv(1) == b""


def test_a_warning_is_given_once_for_the_whole_build(box):
    box.write("k.cpp")
    line = f"{toolkit('13.0').nvcc} -E k.cpp >/dev/null"
    said = box.run(*RUN, "sh", "-ec", f"{line}; {line}; {line}", env={"CUDA_HOME": toolkit("12.1").root}).stderr
    assert said.count("probably the wrong nvcc") == 1


def test_a_daemon_that_outlives_run_is_still_served(box, compile_line):
    box.run(*RUN, "sh", "-c", "env -0 > variables")
    environ = dict(item.split("=", 1) for item in (box.work / "variables").read_text().split("\0")[:-1])
    assert (
        subprocess.run(
            [sys.executable, "-c", f"import os; assert not os.system({compile_line!r})"], env=environ, cwd=box.work
        ).returncode
        == 0
    )
