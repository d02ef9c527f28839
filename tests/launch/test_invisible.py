"""Promises 3 and 4: a process started through cudashim is the one a direct call would have started."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support import CUDASHIM, REPOSITORY, inside, logged, program, stray, toolkit

pytestmark = pytest.mark.quick

OBSERVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <fcntl.h>
#include <signal.h>
extern char **environ;
int main(int argc, char **argv) {
  if (getenv("LC_ALL")) return 0;  /* a probe */
  for (int i = 1; i < argc; i++) printf("arg %s\n", argv[i]);
  for (char **e = environ; *e; e++) if (strncmp(*e, "CUDASHIM_", 9)) printf("env %s\n", *e);
  for (int fd = 0; fd < 64; fd++) if (fcntl(fd, F_GETFD) >= 0) printf("fd %d\n", fd);
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status))
    if (strstr(line, "SigIgn") || strstr(line, "SigBlk") || strstr(line, "Umask")) fputs(line, stdout);
  while (fgets(line, sizeof line, stdin)) printf("stdin %s", line);
  fflush(stdout);
  if (getenv("DIE")) raise(SIGSEGV);
  if (getenv("WAIT")) pause();
  return 42;
}
"""


@pytest.fixture
def observer(box):
    """A `gcc` on PATH that reports the process it finds itself in."""
    (box.work / "fake").mkdir()
    box.run("gcc", box.write("observer.c", OBSERVER), "-o", "fake/gcc")
    box.prepend_path(box.work / "fake")
    return box.work / "fake/gcc"


@pytest.fixture(params=["launcher", "shim", "checkout"])
def way_in(request, box, observer):
    """(the words that call gcc through cudashim, the PATH to use)"""
    if request.param == "launcher":
        return [CUDASHIM, "gcc"], box.environ["PATH"]
    shims = box.shims() if request.param == "shim" else REPOSITORY / "shims"
    return [shims / "gcc"], f"{shims}:{box.environ['PATH']}"


@pytest.mark.parametrize("locale", [None, "C", "C.UTF-8"])
def test_arguments_environment_descriptors_signals_and_stdin(box, observer, way_in, locale):
    words, path = way_in
    arguments = ["-c", "a b.c", "", "-DX=\udcff\udcfe", "-I", ".", "é", "-o", "x.o", "--help"]
    env = {"LANG": locale, "odd.name": "1", "BASH_FUNC_f%%": "() { :\n}", "EMPTY": "", "RAW": "\udcff", "IFS": "x"}
    env.update(PYTHONHOME="/nowhere", PYTHONPATH="/nowhere", PWD="/stale", BIG="x" * 100_000)

    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        os.umask(0o027)

    with open(os.devnull) as inherited:
        options = {"check": False, "input": "source\n", "pass_fds": [inherited.fileno()], "preexec_fn": prepare}
        direct = box.run(observer, *arguments, env=env, **options)
        assert direct.returncode == 42
        for _ in ("cold", "warm"):
            through = box.run(*words, *arguments, env={**env, "PATH": path}, **options)
            assert (through.returncode, through.stderr) == (42, "")
            assert through.stdout == direct.stdout


def test_death_by_signal(box, way_in):
    words, path = way_in
    assert box.run(*words, "-c", "a.c", env={"PATH": path, "DIE": "1"}, check=False).returncode == -signal.SIGSEGV


@pytest.mark.parametrize("moment", ["probing", "compiling"])
def test_ctrl_c_is_silent(box, observer, moment):
    if moment == "probing":
        observer.write_text("#!/bin/sh\ntouch started; exec sleep 60\n")
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [CUDASHIM, "gcc", "-c", "a.c"]
    with subprocess.Popen(
        command, env={**box.environ, "WAIT": "1"}, cwd=box.work, start_new_session=True, **options
    ) as process:
        while moment == "probing" and not (box.work / "started").exists():
            time.sleep(0.01)
        if moment == "compiling":
            process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        try:
            assert process.communicate(timeout=30)[1] == b""
        finally:
            process.kill()
        assert process.returncode == -signal.SIGINT


def test_source_on_stdin_survives_a_cold_start(box):
    cuda = toolkit("13.0")
    command = ["g++", "-isystem", stray("QUIET"), "-isystem", cuda.include, "-x", "c++", "-E", "-P", "-"]
    assert box.cudashim(*command, input="#include <cub/version.cuh>\nCUB_VERSION").stdout.split()[-1] == str(
        cuda.cub_version
    )


def test_makes_jobserver_reaches_the_compiler(box):
    box.write("Makefile", "all:\n\t+gcc -flto=jobserver -O2 a.c\n")
    box.write("a.c", "int main(void) { return 0; }")
    box.prepend_path(box.shims())
    assert box.run(program("make"), "-j2").stderr == ""


@pytest.mark.parametrize("arguments", [["-c", "a.c", "-I"], ["@absent", "-c", "a.c"], ["--version"], []])
def test_commands_that_we_do_not_understand_reach_the_compiler(box, arguments):
    direct, through = box.run("gcc", *arguments, check=False), box.cudashim("gcc", *arguments, check=False)
    assert (through.returncode, through.stdout, through.stderr) == (direct.returncode, direct.stdout, direct.stderr)


def test_a_response_file_that_is_a_pipe_is_left_for_the_compiler(box):
    box.write("a.c", "int x = X;")
    box.run("bash", "-c", f'"$0" {program("clang-19")} -c a.c @<(echo -DX=1)', CUDASHIM)


def test_an_unknown_program_runs_untouched(box):
    assert box.cudashim(box.recorder("mpicxx"), "-isystem", "x", "a.c").stdout == "-isystem\nx\na.c\n"


def test_a_script_with_no_interpreter_line(box):
    assert box.cudashim(box.write("bin/gcc", "echo ran", executable=True), "--version").stdout == "ran\n"


def test_disable(box):
    command = [CUDASHIM, toolkit("13.0").nvcc, "-I", stray("QUIET")]
    assert inside(box.winner("cub/version.cuh", *command), toolkit("13.0").include)
    box.write("cudashim.toml", "broken")
    assert inside(box.winner("cub/version.cuh", *command, env={"CUDASHIM_DISABLE": "1"}), stray("QUIET"))


def test_no_file_of_the_build_or_the_environment_is_touched(box):
    env = box.conda_env(stray("QUIET"))
    box.write("flags.rsp", f"-I{env}")
    box.write("k.cu", "#include <cub/version.cuh>")

    def state():
        return {path: path.lstat().st_ctime_ns for folder in (box.work, env.parent) for path in folder.rglob("*")}

    before = state()
    box.cudashim(toolkit("13.0").nvcc, "-optf", "flags.rsp", "-M", "k.cu")
    assert state() == before


@pytest.mark.parametrize(
    "order",
    [
        "shims ccache",
        "ccache shims",
        "shims copy",
        "copy ccache shims",
        "links ccache",
        "ccache links shims",
        "shims shims",
        "files shims ccache",
    ],
)
def test_no_loop_and_one_rewrite_in_any_path_order(box, order):
    cuda = toolkit("13.0")
    for folder, target in [("ccache", program("ccache")), ("links", CUDASHIM)]:
        (box.root / folder).mkdir()
        for name in ("g++", "gcc"):
            (box.root / folder / name).symlink_to(target)
    folders = {
        "shims": box.shims(),
        "copy": REPOSITORY / "shims",
        "files": shutil.copytree(box.shims(), box.root / "files", ignore=shutil.ignore_patterns("cudashim-*", ".*")),
        "ccache": box.root / "ccache",
        "links": box.root / "links",
    }
    box.prepend_path(*map(folders.get, order.split()))
    box.write("m.cpp", f"#include <cub/version.cuh>\nstatic_assert(CUB_VERSION == {cuda.cub_version});")
    command = ["g++", "-isystem", stray("QUIET"), "-isystem", cuda.include, "-c", "m.cpp"]
    box.run(*command, env={"CUDASHIM_LOG": box.root / "log"}, timeout=60)
    for record in logged(box.root / "log"):
        assert record["command"].count(str(stray("QUIET"))) == 1
        assert sum(word.endswith("/cccl") for word in record["command"]) == 1


@pytest.mark.parametrize("host", ["on PATH", "by -ccbin"])
def test_one_compile_starts_python_once(box, host):
    cuda = toolkit("13.0")
    box.prepend_path(cuda.root / "bin")
    shims = box.shims()
    box.prepend_path(shims)
    command = [
        "nvcc",
        "-I",
        stray("QUIET"),
        "-c",
        box.write("k.cu"),
        *(["-ccbin", shims / "g++"] if host != "on PATH" else []),
    ]
    box.run(program("strace"), "-f", "-e", "trace=execve", "-e", "status=successful", "-o", "trace", *command)
    assert (box.work / "trace").read_text().count(f'execve("{shims}/') == 1


def test_the_launcher_twice_equals_once(box):
    command = [toolkit("13.0").nvcc, "-I", stray("QUIET"), "--dryrun", "-E", "k.cpp"]
    assert box.cudashim(CUDASHIM, *command).stderr == box.cudashim(*command).stderr


def test_a_warm_compile_imports_nothing_but_the_entry_point(box, observer):
    shim = box.shims() / "gcc"
    command = [sys.executable, "-IS", "-X", "importtime", shim, "-c", "-I."]
    box.run(*command, "-DA", "a.c", "-o", "a.o", check=False)

    def imports(*words):
        return {line.split("|")[-1].strip() for line in box.run(*words, check=False).stderr.splitlines()}

    ours = imports(*command, "-DB", "b.c", "-o", "b.o") - imports(*command[:4], "-c", "pass")
    assert ours == {f"cudashim.{name}" for name in ["launch.main", "launch.process", "launch.plans", "system.cache"]}


def test_a_recipe_is_not_shared_when_a_blanked_word_matters(box):
    cuda = toolkit("13.0")
    (box.work / "plain.c").mkdir()
    (box.work / "stray.c").symlink_to(box.conda_env(stray("QUIET")))
    for folder in ("plain.c", "stray.c"):
        assert inside(box.winner("cub/version.cuh", CUDASHIM, cuda.nvcc, "-I", folder), cuda.include)


def test_a_deleted_working_directory(box):
    source = box.write("a.c")
    script = 'mkdir gone; cd gone; rmdir ../gone; exec "$@"'
    assert box.run("sh", "-c", script, "sh", box.shims() / "gcc", "-fsyntax-only", source).stderr == ""
