"""ccache, sccache and distcc keep working, and serve no stale object, on whichever side of cudashim they stand."""

import contextlib
import json
import shutil
import socket
import subprocess
import time

import pytest

from support import CUDASHIM, EXAMPLE, part, program, toolkit

pytestmark = pytest.mark.needs("ccache")
STRAY = "101501"
SOURCE = """
#include <cub/version.cuh>
#define TEXT(x) #x
#define MARK(x) "CUB=" TEXT(x)
const char *mark = MARK(CUB_VERSION);
"""
OFF = 'disable = ["toolkit-before-env"]'


def built_version(box, name="m.o"):
    data = (box.work / name).read_bytes()
    (box.work / name).unlink()
    return data.partition(b"CUB=")[2][:6].decode()


def statistics(box, **options):
    lines = box.run("ccache", "--print-stats", **options).stdout.splitlines()
    return {name: int(count) for name, count in map(str.split, lines)}


def hits(box, **options):
    counts = statistics(box, **options)
    return counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]


@pytest.fixture
def compile_flags(box, cuda):
    box.write("m.cpp", SOURCE)
    box.write("m.cu", SOURCE)
    box.environ["CCACHE_SLOPPINESS"] = "include_file_ctime,include_file_mtime"
    return f"-I $POLLUTED -isystem {cuda.include} -c -o m.o"


@pytest.mark.parametrize(("compiler", "source"), [("g++", "m.cpp"), ("nvcc", "m.cu")])
@pytest.mark.parametrize(
    "chain",
    [
        "cudashim ccache {name}",
        "ccache {name}",
        "ccache {path}",
        "ccache cudashim {name}",
        "{ccache} {name}",
        "{ccache} {path}",
        "CCACHE_PREFIX=cudashim {ccache} {path}",
        "PATH=$PWD/links:$PATH {name}",
    ],
)
def test_ccache(box, cuda, compile_flags, chain, compiler, source):
    (box.work / "links").mkdir()
    (box.work / "links" / compiler).symlink_to(program("ccache"))
    path = cuda.nvcc if compiler == "nvcc" else "/usr/bin/g++"
    script = f"{chain.format(name=compiler, path=path, ccache=program('ccache'))} {compile_flags} {source}"

    def build(*launcher, **options):
        box.run(*launcher, "sh", "-c", script, **options)
        return built_version(box)

    assert build(env={"CUDASHIM_DISABLE": "1"}) == STRAY
    assert build(CUDASHIM, "run", "--") == str(cuda.cub_version)
    before = hits(box)
    assert build(CUDASHIM, "run", "--") == str(cuda.cub_version)
    assert hits(box) == before + 1
    box.write("cudashim.toml", OFF)
    assert build(CUDASHIM, "run", "--") == STRAY


@pytest.fixture(params=["ccache", "conda's ccache", "sccache"])
def cache(box, request):
    """The full path of a cache."""
    if request.param == "sccache":
        request.getfixturevalue("sccache")
    elif request.param != "ccache":
        (box.root / "newer").mkdir()
        (box.root / "newer/ccache").symlink_to(part("conda-gcc") / "bin/ccache")
        box.prepend_path(box.root / "newer")
    return shutil.which(request.param.split()[-1], path=box.environ["PATH"])


def hits_of(box, cache):
    if cache.endswith("/ccache"):
        return hits(box)
    report = json.loads(box.run("sccache", "--show-stats", "--stats-format=json").stdout)
    return sum(report["stats"]["cache_hits"]["counts"].values())


@pytest.mark.parametrize(("compiler", "source"), [("g++", "m.cpp"), ("clang++-19", "m.cpp"), ("nvcc", "m.cu")])
@pytest.mark.needs("clang++-19")
def test_a_cache_in_front_of_the_shims_alone(box, cuda, compile_flags, cache, compiler, source):
    box.prepend_path(box.shims())

    def build():
        assert box.run("sh", "-c", f"{cache} {compiler} {compile_flags} {source}").stderr == ""
        return built_version(box)

    assert build() == str(cuda.cub_version)
    before = hits_of(box, cache)
    assert build() == str(cuda.cub_version)
    assert hits_of(box, cache) > before
    box.write("cudashim.toml", OFF)
    assert build() == STRAY


@pytest.mark.parametrize("hooks", [[], [CUDASHIM, "run", "--"]], ids=["shims", "run"])
def test_a_cache_in_front_notices_an_architecture_rule(box, cuda, compile_flags, cache, hooks):
    box.prepend_path(box.shims())
    architectures = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]
    for policy, expected in [("", 2), ("[[arch]]\nmin = 90", 1)]:
        box.write("cudashim.toml", policy)
        box.run(*hooks, cache, "nvcc", *architectures, "-c", "m.cu", "-o", "m.o")
        assert box.run(cuda.cuobjdump, "--list-elf", "m.o").stdout.count(".cubin") == expected


def test_preprocessing_by_hand_is_left_alone(box, cuda, compile_flags):
    command = ["g++", "-E", "-P", box.write("plain.cpp", "int x;")]
    assert box.cudashim(*command, env={"CCACHE_DISABLE": "1"}).stdout == box.run(*command).stdout


def test_ccache_notices_a_policy_written_after_env(box, cuda, compile_flags):
    build = f"{program('ccache')} g++ {compile_flags} m.cpp"
    script = f"eval \"$(cudashim env)\"; {build}; echo '{OFF}' > cudashim.toml; {build}"
    box.run("bash", "-ec", script, env={"CCACHE_DIR": box.root / "ccache"})
    assert built_version(box) == STRAY


@pytest.mark.parametrize("hooks", [[], [CUDASHIM, "run", "--"]], ids=["shims", "run"])
def test_a_new_compiler_behind_the_same_shim(box, cache, hooks):
    """The two preprocess alike, and differ in the code that they make."""
    box.write("m.cpp", "int f() { return 1; }")
    box.prepend_path(box.shims(), box.work / "bin")
    for flag in ("", "-ffunction-sections"):
        box.write("bin/g++", f'#!/bin/sh\nexec /usr/bin/g++ {flag} "$@"\n', executable=True)
        box.run(*hooks, cache, "g++", "-c", "m.cpp", "-o", "m.o")
        assert (b".text._Z1fv" in (box.work / "m.o").read_bytes()) == bool(flag)


@pytest.mark.parametrize(("setting", "expected_hits"), [("ON", 2), ("OFF", 0)])
def test_a_project_that_turns_ccache_on_unless_a_launcher_is_set(box, cuda, setting, expected_hits):
    automatic = f"""
option(USE_CCACHE "" {setting})
if(USE_CCACHE)
  find_program(CCACHE_PROGRAM ccache)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${{CCACHE_PROGRAM}}" CACHE STRING "")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${{CCACHE_PROGRAM}}" CACHE STRING "")
endif()
"""
    box.write("CMakeLists.txt", (EXAMPLE / "CMakeLists.txt").read_text().replace("add_exe", automatic + "add_exe"))
    for name in ("sum.cu", "host.cpp"):
        box.write(name, (EXAMPLE / name).read_text())
    box.cudashim(
        "run", "--", "sh", "-c", "cmake -GNinja -Bbuild && ninja -Cbuild && ninja -Cbuild clean && ninja -Cbuild"
    )
    assert hits(box) == expected_hits


@pytest.mark.parametrize(
    ("setting", "option"),
    [
        ("set(CMAKE_CXX_COMPILER_LAUNCHER ccache)", "-DUNUSED=1"),
        ("find_program(CACHE ccache)\nset_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CACHE})", "-DUNUSED=1"),
        ("", "-DCMAKE_CXX_COMPILER_LAUNCHER=/usr/bin/ccache"),
    ],
)
def test_a_project_with_its_own_cache_and_a_named_clang(box, cuda, compile_flags, setting, option):
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CXX)", setting, "add_library(m OBJECT m.cpp)"]
    box.write("CMakeLists.txt", "\n".join([*lines, f"include_directories($ENV{{POLLUTED}} {cuda.include})"]))
    script = f"cmake -GNinja -B$0 -DCMAKE_CXX_COMPILER={program('clang++-19')} {option} && ninja -C$0"
    for launcher, tree, expected in [([], "plain", STRAY), ([CUDASHIM, "run", "--"], "hooked", str(cuda.cub_version))]:
        box.run(*launcher, "sh", "-c", script, tree)
        assert built_version(box, f"{tree}/CMakeFiles/m.dir/m.cpp.o") == expected
    before = hits(box)
    box.cudashim("run", "--", "ninja", "-Chooked")
    assert hits(box) == before + 1


def test_a_cache_and_a_compiler_both_by_their_paths(box, cuda, compile_flags):
    script = f"{program('ccache')} {program('clang++-19')} {compile_flags} m.cpp"
    assert "1 compile seen, 1 fixed" in box.cudashim("run", "--", "sh", "-c", script).stderr
    assert built_version(box) == str(cuda.cub_version)


@pytest.mark.parametrize("setting", ["file", "variable"])
def test_the_users_own_compiler_check_stays_in_force(box, setting):
    """The wrapper's text and time never change, so only the user's check can tell its two compilers apart."""
    box.write("m.c", "int f(void) { return 1; }")
    box.write("bin/gcc", '#!/bin/sh\nexec /usr/bin/gcc $(cat flag) "$@"\n', executable=True)
    for flag in ("", "-ffunction-sections", "-ffunction-sections"):
        box.write("flag", flag)
        box.write(box.home / ".config/ccache/ccache.conf", "compiler_check = cat flag" * (setting == "file"))
        env = {"CCACHE_COMPILERCHECK": f"string:{flag}" if setting == "variable" else None}
        box.cudashim("run", "--", "ccache", "bin/gcc", "-c", "m.c", env=env)
        assert (b".text.f" in (box.work / "m.o").read_bytes()) == bool(flag)
    assert hits(box) == 1


def test_a_cache_in_front_of_a_wrapper_that_hides_the_compiler(box, cuda, compile_flags):
    box.write("mpicxx", '#!/bin/sh\nexec g++ "$@"\n', executable=True)

    def build(*launcher):
        box.run(*launcher, "sh", "-c", f"ccache ./mpicxx {compile_flags} m.cpp")
        return built_version(box)

    assert build() == STRAY
    assert build(CUDASHIM, "run", "--") == build(CUDASHIM, "run", "--") == str(cuda.cub_version)
    assert hits(box) == 1
    box.write("cudashim.toml", OFF)
    assert build(CUDASHIM, "run", "--") == build() == STRAY


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(port, *command, env=None):
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


@pytest.fixture
def sccache(box):
    port = free_port()
    (box.root / "sccache-bin").mkdir()
    (box.root / "sccache-bin/sccache").symlink_to(part("conda-tools") / "bin/sccache")
    box.prepend_path(box.root / "sccache-bin")
    box.environ["SCCACHE_SERVER_PORT"] = str(port)
    environ = {name: str(value) for name, value in box.environ.items()}
    with serving(
        port, box.root / "sccache-bin/sccache", env={**environ, "SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"}
    ):
        yield


@pytest.mark.parametrize(("compiler", "source"), [("g++", "m.cpp"), ("nvcc", "m.cu")])
@pytest.mark.parametrize("chain", ["cudashim sccache", "sccache"])
def test_sccache(box, cuda, compile_flags, sccache, chain, compiler, source):
    def build(*launcher, **options):
        box.run(*launcher, "sh", "-c", f"{chain} {compiler} {compile_flags} {source}", **options)
        return built_version(box)

    assert build(env={"CUDASHIM_DISABLE": "1"}) == STRAY
    assert build(CUDASHIM, "run", "--") == str(cuda.cub_version)
    box.run("sccache", "--zero-stats")
    assert build(CUDASHIM, "run", "--") == str(cuda.cub_version)
    assert '"cache_misses":{"counts":{}' in box.run("sccache", "--show-stats", "--stats-format=json").stdout
    box.write("cudashim.toml", OFF)
    assert build(CUDASHIM, "run", "--") == STRAY


@pytest.mark.parametrize("chain", ["cudashim ccache", "/usr/bin/ccache"])
def test_two_machines_share_a_cache_on_redis(box, cuda, compile_flags, chain):
    port = free_port()
    box.environ["CCACHE_REMOTE_STORAGE"] = f"redis://127.0.0.1:{port}"
    with serving(port, program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""):
        for machine, policy, expected in [("a", "", cuda.cub_version), ("b", "", cuda.cub_version), ("c", OFF, STRAY)]:
            box.write("cudashim.toml", policy)
            env = {"XDG_CACHE_HOME": box.root / machine}
            box.cudashim("run", "--", "sh", "-c", f"{chain} nvcc {compile_flags} m.cu", env=env)
            assert built_version(box) == str(expected)
            assert hits(box, env=env) == (machine == "b")


@pytest.mark.parametrize("chain", ["cudashim distcc g++", "CCACHE_PREFIX=distcc cudashim ccache g++", "distcc g++"])
def test_a_distcc_worker(box, cuda, compile_flags, chain):
    port = free_port()
    worker = [program("distccd"), "--daemon", "--no-detach", "--listen", "127.0.0.1", "--allow", "127.0.0.1"]
    # By default it runs only compilers that the system's administrator has listed.
    worker += ["--port", str(port), "--enable-tcp-insecure"]
    env = {"DISTCC_HOSTS": f"127.0.0.1:{port}", "DISTCC_FALLBACK": "0"}
    with serving(port, *worker, env={"PATH": "/usr/bin:/bin"}):
        box.cudashim("run", "--", "sh", "-c", f"{chain} {compile_flags} m.cpp", env=env)
    assert built_version(box) == str(toolkit("13.0").cub_version)
