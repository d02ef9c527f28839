"""The exec hook reaches every compiler, however it is started, and harms no other program."""

import os
import shutil
import sys

import pytest

from cudashim.intercept import hook
from projects import GUARD
from support import CUDASHIM, REPOSITORY, RUN, missing, part, program, stray, toolkit

IN_HOOKED_SHELL = ["bash", "-c", 'eval "$(cudashim env)"; "$@"; exit $?', "bash"]
WAYS = pytest.mark.parametrize("way", [RUN, IN_HOOKED_SHELL], ids=["run", "env"])
# Starts its other arguments by the function that its first one names, with an empty environment where it can.
STARTER = r"""
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define IS(name) (!strcmp(argv[1], name))
int main(int argc, char **argv) {
  char **words = argv + 2, *path[] = {"PATH=/usr/bin:/bin", NULL}, *name = strrchr(*words, '/') + 1, line[9999];
  int status;
  pid_t pid;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (IS("keep")) execv(*words, words);
  snprintf(line, sizeof line, "%s %s", words[0], words[1]);
  clearenv(), putenv(*path);
  if (IS("execve")) execve(*words, words, path);
  if (IS("execv")) execv(*words, words);
  if (IS("execvp")) execvp(name, words);
  if (IS("execvpe")) execvpe(name, words, path);
  if (IS("execl")) execl(*words, *words, words[1], NULL);
  if (IS("execlp")) execlp(name, *words, words[1], NULL);
  if (IS("execle")) execle(*words, *words, words[1], NULL, path);
  if (IS("system")) return system(line) != 0;
  if (IS("popen")) return pclose(popen(line, "w")) != 0;
  if (IS("vfork") && !(pid = vfork())) execve(*words, words, path), _exit(9);
  if (IS("chdir")) chdir("/"), posix_spawn_file_actions_addchdir_np(&actions, argv[--argc]), argv[argc] = NULL;
  if (IS("posix_spawn") || IS("chdir")) posix_spawn(&pid, *words, &actions, NULL, words, path);
  if (IS("posix_spawnp")) posix_spawnp(&pid, name, NULL, NULL, words, path);
  return wait(&status) < 0 || status;
}
"""


@pytest.fixture
def compile_words(box):
    """A host compile that fails alone, in two words."""
    box.write("m.cpp", GUARD)
    box.write("flags", f"-I {stray('QUIET')} -I {toolkit('13.0').include} -fsyntax-only m.cpp")
    assert "stray CUB" in box.run("/usr/bin/g++", "@flags", check=False).stderr
    return ["/usr/bin/g++", "@flags"]


def built(box, name, text, *flags, compiler="gcc"):
    box.run(compiler, "-w", box.write(f"{name}.c", text), *flags, "-o", name)
    return box.work / name


@pytest.mark.quick
@pytest.mark.parametrize("compiler", ["gcc", "clang-22", "gcc-16"])
def test_it_builds_without_a_warning_and_needs_no_symbol_version(box, compiler):
    path = part("conda-gcc-16") / "bin/gcc" if compiler == "gcc-16" else program(compiler)
    box.run(path, hook.SOURCE, *hook.FLAGS, "-Wall", "-Wextra", "-Werror", "-o", "hook.so")
    assert "GLIBC_2.3" not in box.run("readelf", "-V", "hook.so").stdout


@pytest.mark.parametrize("flags", [[], ["-Wl,--no-as-needed", "-ldl"]], ids=["without libdl", "with libdl"])
def test_a_program_on_an_old_glibc_as_in_a_container(box, compile_words, flags):
    root = part("glibc-2.17") / "x86_64-conda-linux-gnu/sysroot"
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64"]
    old.append(f"-Wl,-dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={root}/lib64")
    starter = built(box, "starter", STARTER.replace("posix_spawn_file_actions_addchdir_np", "dprintf"), *old, *flags)
    assert f"{root}/lib64/libc.so.6" in box.run(starter, env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    for function in ("execve", "execvp", "vfork", "posix_spawn"):
        assert box.run(starter, function, *compile_words, check=False).returncode
        assert box.run(*RUN, starter, function, *compile_words).stderr.startswith("cudashim: 1 compile seen, 1 fixed")


def test_every_way_to_start_a_program_from_a_cleared_environment(box, compile_words):
    starter = built(box, "starter", STARTER)
    functions = "execve execv execvp execvpe execl execlp execle system popen vfork posix_spawn posix_spawnp"
    script = "".join(f"{starter} {function} {' '.join(compile_words)}\n" for function in functions.split())
    script += f"{starter} chdir {' '.join(compile_words)} {box.work}\nenv -i /usr/bin/g++ @flags\n"
    assert box.run(*RUN, "sh", "-ec", script).stderr.startswith("cudashim: 14 compiles seen, 14 fixed")
    box.run(*IN_HOOKED_SHELL, "sh", "-ec", script)


@WAYS
def test_a_static_caller(box, compile_words, way):
    box.run(*way, built(box, "starter", STARTER, "-static"), "keep", *compile_words)


def test_a_static_compiler(box):
    (box.work / "bin").mkdir()
    text = "#include <stdio.h>\nint main(int n, char **v) { while (--n) puts(*++v); }"
    gcc = built(box, "bin/gcc", text, "-static")
    script = f"{gcc} -I {stray('QUIET')} -I {toolkit('13.0').include} -c a.c; true"
    assert str(toolkit("13.0").cccl) in box.run(*RUN, "sh", "-c", script).stdout


def test_a_compile_that_still_escapes_is_named(box):
    """A static program that clears the environment is beyond any library's reach."""
    starter = built(box, "starter", STARTER, "-static")
    box.write("slow.cpp", '#include <regex>\nstd::regex r{"a"};')
    said = box.run(*RUN, starter, "posix_spawn", "/usr/bin/g++", "-O2", "-c", "slow.cpp").stderr
    assert "/usr/bin/g++ escaped the hook, compiling slow.cpp" in said
    assert "`cudashim /usr/bin/g++` (CMake: -DCMAKE_CXX_COMPILER_LAUNCHER=cudashim)" in said
    assert "escaped" not in box.run(*RUN, "/usr/bin/g++", "-O2", "-c", "slow.cpp").stderr


@pytest.mark.needs("strace")
def test_clang_is_loaded_once_and_a_warm_compile_starts_no_python(box):
    box.write("a.cpp", "#include <string>\nint main() { return std::string().size(); }")
    clang = program("clang++-19")
    script = f"{clang} a.cpp; strace -f -e trace=execve -e status=successful -o trace sh -c '{clang} a.cpp'"
    box.run(*RUN, "sh", "-ec", script)
    trace = (box.work / "trace").read_text()
    assert trace.count(f'execve("{clang}"') == 1 and "cudashim-launch" not in trace


@WAYS
def test_clang_started_by_a_link_stays_a_cxx_compiler(box, way):
    (box.work / "compiler++").symlink_to(program("clang++-19"))
    box.write("a.cpp", GUARD + "#include <string>\nint main() { return std::string().size(); }")
    box.run(*way, "./compiler++", "-I", stray("QUIET"), "-I", toolkit("13.0").include, "a.cpp")


@WAYS
@pytest.mark.parametrize("options", ["", 'const char *__asan_default_options(void) { return "halt_on_error=1"; }'])
def test_a_sanitized_program_still_runs_and_still_finds_faults(box, way, options):
    text = (
        f"#include <stdlib.h>\n{options}\nint main(int n, char **v) {{ char *p = malloc(1); p[n - 1] = 0; free(p); }}"
    )
    checked = built(box, "checked", text, "-fsanitize=address")
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert "ASan" not in box.run(*way, checked, env=env).stderr
    assert "heap-buffer-overflow" in box.run(*way, checked, "overflow", env=env, check=False).stderr


@WAYS
def test_the_users_own_preload_stays_and_keeps_working(box, compile_words, way):
    own = built(box, "own.so", "long gethostid(void) { return 0x77; }", "-shared", "-fPIC")
    script = f"hostid; echo $LD_PRELOAD; LD_PRELOAD={own} {' '.join(compile_words)}"
    host, preload = box.run(*way, "sh", "-ec", script, env={"LD_PRELOAD": own}).stdout.split()
    assert (host, preload.partition(":")[0]) == ("00000077", str(own))


@pytest.mark.needs("fakeroot")
def test_under_fakeroot(box, compile_words):
    assert box.run(*RUN, "fakeroot", "sh", "-ec", f"id -u; {' '.join(compile_words)}").stdout == "0\n"


@WAYS
def test_ldd_does_not_list_it(box, way):
    assert "cudashim" not in box.run(*way, "ldd", "/bin/sh").stdout


def test_the_loader_never_complains(box):
    """It would of a 32-bit program, of another user, and where the hook is out of sight, as in a container."""
    if os.geteuid() or not os.path.exists("/usr/lib32/crt1.o"):
        missing("root with gcc-multilib")
    small = built(box, "small", "int main(void) { return 0; }", "-m32")
    script = f"{small}; setpriv --reuid 65534 /bin/true"
    script += "; unshare -m sh -c 'mount -t tmpfs none $HOME && /bin/true'"
    assert box.run(*RUN, "sh", "-ec", script).stderr == "cudashim: no compile was seen\n"


@pytest.mark.parametrize("name", ["a home", "a:home", "$LIB"])
def test_a_home_that_ld_preload_cannot_name(box, compile_words, name):
    (box.root / name).mkdir()
    assert box.run(*RUN, *compile_words, env={"HOME": box.root / name}).stderr.count("\n") == 1


def test_a_home_on_a_noexec_mount(box, compile_words):
    if os.geteuid():
        missing("root")
    script = f'mount -t tmpfs -o noexec,mode=700 none "$HOME" && {CUDASHIM} run -- {" ".join(compile_words)}'
    assert box.run("unshare", "-m", "sh", "-c", script).stderr.count("\n") == 1


def test_without_a_c_compiler_it_says_so_before_the_build(box):
    if os.geteuid():
        missing("root")
    script = f"mount --bind /bin/false $(realpath /usr/bin/cc) && PATH=/nowhere {CUDASHIM} run -- /bin/touch started"
    result = box.run("unshare", "-m", "sh", "-c", script, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "COMPILER_LAUNCHER=cudashim" in result.stderr and "cudashim shims" in result.stderr
    assert not (box.work / "started").exists()


@pytest.mark.parametrize("gone", ["cudashim", "its Python"])
def test_after_an_uninstall_compilers_run_as_they_would_alone(box, gone):
    box.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    site = next((box.work / "venv").glob("lib/python*/site-packages"))
    shutil.copytree(REPOSITORY / "src/cudashim", site / "cudashim")
    for name in ("config", "shims"):
        shutil.copytree(REPOSITORY / name, site / "cudashim" / name)
    box.write("a.c", "int main(void) { return 0; }")
    libraries = os.path.dirname(os.path.dirname(pytest.__file__))
    cudashim = f"PYTHONPATH={site}:{libraries} venv/bin/python -m cudashim"
    removed = site / "cudashim" if gone == "cudashim" else box.work / "venv"
    on_path = f'PATH="$({cudashim} shims):$PATH"' if gone == "cudashim" else ":"
    script = f'eval "$({cudashim} env)"; {on_path}; rm -r {removed}; /usr/bin/gcc a.c; sh -c "gcc a.c"; ./a.out'
    assert box.run("bash", "-ec", script).stderr == ""


def test_a_python_that_needs_a_library_path_which_the_build_unsets(box, compile_words):
    (box.work / "lib").mkdir()
    shutil.copy(os.path.realpath(sys.executable), box.work / "python")
    built(box, "lib/libmodule.so", "int module;", "-shared")
    box.run(program("patchelf"), "--add-needed", "libmodule.so", "python")
    box.write("pyvenv.cfg", f"home = {os.path.dirname(os.path.realpath(sys.executable))}\n")
    assert "libmodule.so" in box.run("./python", "-V", check=False).stderr
    env = {"LD_LIBRARY_PATH": box.work / "lib", "PYTHONPATH": ":".join(filter(None, sys.path))}
    script = f'eval "$(./python -m cudashim env)"; unset LD_LIBRARY_PATH; {" ".join(compile_words)}'
    box.run("bash", "-ec", script, env=env)


def test_two_pythons_that_share_a_home_keep_their_own_launchers(box, compile_words):
    """As in two containers, where both have the same prefix."""
    box.run(sys.executable, "-m", "venv", "--without-pip", "--copies", "other")
    other = f"PYTHONPATH={':'.join(filter(None, sys.path))} other/bin/python -m cudashim env >/dev/null; rm -r other"
    box.run("bash", "-ec", f'eval "$(cudashim env)"; {other}; {" ".join(compile_words)}')


@pytest.mark.parametrize("way", [RUN, IN_HOOKED_SHELL, [CUDASHIM]], ids=["run", "env", "launcher"])
def test_a_huge_environment(box, compile_words, way):
    box.run(*way, *compile_words, env={f"LARGE{number}": "x" * 110_000 for number in range(5)})


def test_a_program_that_cannot_start_fails_as_it_would_alone(box):
    box.write("bin/gcc", (box.root / "/usr/bin/true").read_bytes())
    script = "bin/gcc; echo $?; /nowhere/gcc; echo $?; env no-such-gcc; echo $?"
    assert box.run(*RUN, "sh", "-c", script).stdout == box.run("sh", "-c", script).stdout == "126\n127\n127\n"
