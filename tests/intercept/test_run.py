"""`run` as a process, and what it says at the end."""

import os
import pty
import signal
import subprocess

import pytest

from support import CUDASHIM, logged, missing, program, stray, toolkit


def test_status_streams_and_descriptors_pass_through(box):
    with open(box.root / "extra", "w") as extra:
        script = f"cat; echo error >&2; echo more >&{extra.fileno()}; grep -E 'Sig(Ign|Blk)' /proc/self/status; exit 7"
        options = {"input": "input\n", "check": False, "pass_fds": [extra.fileno()]}
        result = box.cudashim("run", "--", "bash", "-c", script, **options)
        assert (box.root / "extra").read_text() == "more\n"
        assert (result.returncode, result.stdout) == (7, box.run("bash", "-c", script, **options).stdout)
    assert result.stderr.startswith("error\ncudashim: no compile was seen")


@pytest.mark.parametrize(("command", "status"), [(["no-such-build"], 127), (["/etc/passwd"], 126), ([], 2)])
def test_a_command_that_cannot_start(box, command, status):
    result = box.cudashim("run", "--", *command, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)


def test_with_standard_output_closed(box):
    assert "no compile" in box.run("sh", "-c", "cudashim run -- true >&-").stderr


def test_the_commands_own_options_and_double_dashes_are_kept(box):
    assert box.cudashim("run", "--", "echo", "--with-cuda", "--", "-h").stdout == "--with-cuda -- -h\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_build_and_ends_run_the_same_way(box, number):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([CUDASHIM, "run", "--", "cat"], env=box.environ, cwd=box.work, bufsize=0, **pipes) as process:
        process.stdin.write(b"started\n")
        process.stdout.readline()
        process.send_signal(number)
        process.wait(timeout=30)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == -number


def test_the_build_has_the_terminal_and_gets_ctrl_c_once(box):
    build = box.write(
        "build.sh", "trap 'echo caught' INT; test -t 0 -a -t 1 && echo ready; sleep 20; sleep 0.5; exit 3"
    )
    controller, terminal = pty.openpty()
    command = [program("setsid"), "--ctty", CUDASHIM, "run", "--", "sh", build]
    with subprocess.Popen(
        command, env=box.environ, cwd=box.work, stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        shown = b""
        while b"ready" not in shown:
            shown += os.read(controller, 1000)
        os.write(controller, b"\x03")
        while b"cudashim:" not in shown:
            shown += os.read(controller, 1000)
    os.close(controller)
    os.close(terminal)
    assert (process.returncode, shown.count(b"caught")) == (3, 1)


def test_the_summary_and_the_log(box, cuda):
    box.write("sub/a.cu", "#include <cub/version.cuh>")
    box.write("sub/b.c")
    script = f"cd sub; nvcc -I{stray('QUIET')} -c a.cu; gcc -c b.c; {cuda.nvcc} -I{stray('QUIET')} -c a.cu -o c.o"
    result = box.cudashim("run", "--", "sh", "-ec", script, env={"CUDASHIM_LOG": "log"})
    assert result.stderr == "cudashim: 3 compiles seen, 2 fixed (toolkit-before-env: 2)\n"
    assert [record["sources"] for record in logged(box.work / "log")] == [["a.cu"], ["b.c"], ["a.cu"]]


def test_only_a_call_whose_outcome_changed_counts_as_fixed(box, cuda):
    box.write("unused.cpp", "#include <cuda_runtime.h>")
    box.write("used.cpp", "#include <cuda/std/utility>")
    box.write("plain.cpp", "#include <some_library.h>")
    script = f"for source in unused used; do g++ -I{cuda.include} -E $source.cpp; done; nvcc -I$POLLUTED -E plain.cpp"
    assert (
        box.cudashim("run", "--", "sh", "-ec", script).stderr
        == "cudashim: 3 compiles seen, 1 fixed (complete-toolkit: 1)\n"
    )


def test_the_directory_that_a_project_names_by_default_is_no_wrong_nvcc(box):
    """AMReX names /usr/local/cuda unless it is told otherwise. Behind nvcc's own headers, that has no effect."""
    if os.geteuid():
        missing("root")
    other, ours = box.installer_layout(toolkit("12.1")), toolkit("13.0")
    box.write("k.cu")
    place = f"mount -t tmpfs none /usr/local && ln -s {other.root} /usr/local/cuda"
    for flag, warns in [("-isystem", False), ("-I", True)]:
        script = f"{place} && {CUDASHIM} {ours.nvcc} {flag} /usr/local/cuda/include --dryrun -c k.cu"
        assert ("wrong nvcc" in box.run("unshare", "-m", "sh", "-c", script).stderr) == warns


def test_a_dry_run_edits_nothing_and_says_what_it_would(box, cuda):
    box.write("v.cpp", "#include <cub/version.cuh>\nCUB_VERSION")
    result = box.cudashim("run", "--dry-run", "--", "nvcc", "-I", stray("QUIET"), "-E", "v.cpp")
    assert result.stdout.split()[-1] == "101501"
    assert result.stderr.startswith("cudashim: 1 compile seen, 1 would be fixed (toolkit-before-env: 1)\n")
    assert f"cccl ahead of {stray('QUIET')}" in result.stderr


def test_a_compile_in_a_directory_that_is_gone_gets_no_blame(box, cuda):
    box.write("k.cu")
    result = box.cudashim("run", "--", "sh", "-c", "mkdir d; cd d; nvcc -c ../k.cu; cd ..; rm -r d; false", check=False)
    assert result.stderr == "cudashim: 1 compile seen, 0 fixed\n"
