"""`run` as a process, and what it says at the end."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from support import CUDASHIM, logged, part, program, stray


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
    box.write("sub/a.cu")
    box.write("sub/b.c")
    script = f"cd sub; nvcc -I{stray('QUIET')} -c a.cu; gcc -c b.c; {cuda.nvcc} -I{stray('QUIET')} -c a.cu -o c.o"
    result = box.cudashim("run", "--", "sh", "-ec", script, env={"CUDASHIM_LOG": "log"})
    assert result.stderr == "cudashim: 3 compiles seen, 2 fixed (toolkit-before-env: 2)\n"
    assert [record["sources"] for record in logged(box.work / "log")] == [["a.cu"], ["b.c"], ["a.cu"]]


def test_a_compiler_that_escapes_is_named(box):
    clang = program("clang++-19")
    source = box.write("slow.cpp", '#include <regex>\nstd::regex r{"a"};')
    result = box.cudashim("run", "--", "sh", "-c", f"{clang} -O2 -c {source}; true")
    assert f"{clang} escaped the hooks, compiling slow.cpp" in result.stderr
    assert f"`cudashim {clang}` (CMake: -DCMAKE_CXX_COMPILER_LAUNCHER=cudashim)" in result.stderr


def test_a_question_to_a_compiler_is_no_escape(box):
    (box.work / "bin").mkdir()
    (box.work / "bin/nvcc").symlink_to(sys.executable)  # It only has to be seen running.
    slow = "bin/nvcc -Sc 'import time; time.sleep(1)'"
    assert "nvcc escaped" in box.cudashim("run", "--", "sh", "-c", f"{slow} {box.write('a.c')}; true").stderr
    assert "nvcc escaped" not in box.cudashim("run", "--", "sh", "-c", f"{slow} .c; true").stderr


def test_an_nvcc_that_only_a_host_shim_reached_escapes_the_architecture_rules(box, cuda):
    box.write("cudashim.toml", "[[arch]]\nmax = 90")
    result = box.cudashim("run", "--", "sh", "-c", f"{cuda.nvcc} -c {box.write('k.cu')}; true")
    assert f"{cuda.nvcc} escaped the hooks" in result.stderr


@pytest.mark.needs("make")
def test_objects_built_against_other_headers_are_pointed_out(box, cuda):
    box.write("a.cu", "#include <cub/version.cuh>")
    box.write("Makefile", "a.o: a.cu\n\tnvcc -I$(POLLUTED) -MD -c a.cu\n")
    box.run("make")
    assert "cudashim audit" in box.cudashim("run", "--", "make").stderr


def test_a_compile_in_a_directory_that_is_gone_gets_no_blame(box, cuda):
    box.write("k.cu")
    result = box.cudashim("run", "--", "sh", "-c", "mkdir d; cd d; nvcc -c ../k.cu; cd ..; rm -r d; false", check=False)
    assert result.stderr == "cudashim: 1 compile seen, 0 fixed\n"


def test_no_shim_stands_for_a_compiler_that_is_absent(box):
    assert box.cudashim("run", "--", "sh", "-c", "command -v nvcc; echo ${CUDA_HOME-unset}").stdout == "unset\n"


def test_a_compiler_in_cxx_by_its_full_path(box, cuda):
    box.write("m.cpp", "#include <cub/version.cuh>\nstatic_assert(CUB_VERSION > 200000);")
    script = "$CXX -std=c++17 -I$POLLUTED -c m.cpp"
    env = {"CXX": os.path.realpath(program("clang-19")) + "++"}
    assert "static assertion" in box.run("sh", "-c", script, env=env, check=False).stderr
    box.cudashim("run", "--", "sh", "-c", script, env=env)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("NVCC_PREPEND_FLAGS", " -ccbin={}"), ("NVCC_APPEND_FLAGS", "-DA --compiler-bindir {} -DB"), ("NVCC_CCBIN", "{}")],
)
def test_nvcc_and_condas_gcc_both_by_their_full_paths(box, cuda, variable, value):
    box.write("k.cu", "#include <cub/version.cuh>\nstatic_assert(CUB_VERSION > 200000 && __GNUC__ == 13);")
    box.environ[variable] = value.format(part("conda-gcc") / "bin/x86_64-conda-linux-gnu-c++")
    script = f"{cuda.nvcc} -isystem $POLLUTED -c k.cu"
    assert "static assertion" in box.run("sh", "-c", script, check=False).stderr
    assert box.cudashim("run", "--", "sh", "-c", script).stderr.startswith("cudashim: 1 compile seen, 1 fixed")

    # An nvcc that is itself hooked gets the real host compiler back.
    steps = box.cudashim("run", "--", "sh", "-c", "nvcc --dryrun -c k.cu").stderr
    assert "conda-gcc/bin" in steps and "/shims/" not in steps


@pytest.mark.parametrize("variable", ["PYTORCH_NVCC", "NVCC", "OPENMM_CUDA_COMPILER"])
def test_the_variables_that_name_nvcc_for_run_time_builds(box, cuda, variable):
    box.write("k.cu", "#include <cub/version.cuh>\nstatic_assert(CUB_VERSION > 200000);")
    hostile = "PYTHONHOME=/nowhere PYTHONPATH=/nowhere PATH=/usr/bin COMPILER_PATH="
    box.cudashim("run", "--", "sh", "-c", f"{hostile} ${variable} -I$POLLUTED -c k.cu")
    assert (box.work / "k.o").exists()


def test_pytorchs_nvcc_follows_a_cuda_home_that_the_build_sets(box, cuda):
    box.write("other/bin/nvcc", "#!/bin/sh\necho other", executable=True)
    assert box.cudashim("run", "--", "sh", "-c", "CUDA_HOME=$PWD/other $PYTORCH_NVCC --version").stdout == "other\n"


def test_a_build_that_makes_a_path_of_the_compilers_directory(box):
    box.write("m.c", "int main(void) { return 0; }")
    script = 'gcc=$(command -v gcc); env -i PATH="${gcc%/*}" "$gcc" m.c && ./a.out'
    assert box.cudashim("run", "--", "sh", "-c", script).stderr.startswith("cudashim: no compile was seen")
