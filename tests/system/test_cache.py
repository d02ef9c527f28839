"""A cache that is missing, damaged, stale or someone else's only costs time."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from cudashim.system import cache, saving
from cudashim.system.machine import Machine
from support import CUDASHIM, REPOSITORY, inside, link_tree, logged, stray, toolkit

CUB = "cub/version.cuh"


@pytest.fixture
def command(box):
    """A compile that needs both a probe and a view."""
    env = box.conda_env(stray("QUIET"))
    (env / "common.h").touch()
    box.write("later/common.h")
    return [CUDASHIM, toolkit("13.0").nvcc, "-I", env, "-I", "later"]


def is_right(box, command, **options):
    return inside(box.winner(CUB, *command, **options), toolkit("13.0").include)


def entries(box):
    return list((box.home / ".cache/cudashim").iterdir())


def test_64_cold_starts_at_once(box, command):
    source = box.write("v.cpp", f"#include <{CUB}>\n#if CUB_VERSION < 300000\n#error\n#endif\n")
    words = [*command, "-E", source, "-o", os.devnull]
    compiles = [subprocess.Popen(words, env=box.environ, cwd=box.work) for _ in range(64)]
    assert [process.wait() for process in compiles] == [0] * 64


@pytest.mark.parametrize("damage", ["truncated", "emptied", "flipped", "directories", "deleted", "views deleted"])
def test_damage(box, command, damage):
    assert is_right(box, command)
    for entry in entries(box):
        data = entry.read_bytes()
        if damage in ("directories", "deleted"):
            entry.unlink()
        if damage == "directories":
            entry.mkdir()
        if damage in ("truncated", "emptied", "flipped"):
            entry.write_bytes(
                {"truncated": data[:200], "emptied": b"", "flipped": data.replace(b"views", b"wrong")}[damage]
            )
    if damage == "views deleted":
        next((box.home / ".local/share/cudashim/views").glob("*/cub")).unlink()
    assert is_right(box, command)


@pytest.mark.parametrize("call", ["replace", "symlink"])
@pytest.mark.parametrize("nth", [1, 2, 4])
def test_a_process_killed_while_writing(box, command, call, nth):
    killer = f"""
import itertools, os, sys
real, calls = os.{call}, itertools.count(1)
os.{call} = lambda *paths: os.kill(os.getpid(), 9) if next(calls) == {nth} else real(*paths)
from cudashim.launch.main import main
main(sys.argv[1:])
"""
    killed = box.run(sys.executable, "-c", killer, *command, "-M", box.write("winner.cpp"), check=False)
    assert killed.returncode == -signal.SIGKILL
    assert is_right(box, command)


def test_a_full_disk(box, command):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    host = [CUDASHIM, "g++", *command[2:], "-isystem", toolkit("13.0").include]
    assert is_right(box, host, preexec_fn=no_room)
    assert entries(box) == []


@pytest.mark.parametrize("home", [None, "/proc/nowhere", "/dev/null"])
def test_an_absent_or_unwritable_home(box, command, home):
    assert is_right(box, command, env={"HOME": home})


def test_a_home_shared_by_machines_with_different_toolkits(box):
    link = box.root / "cuda"
    for release in ("12.1", "13.0", "12.1"):
        link.unlink(missing_ok=True)
        link.symlink_to(toolkit(release).root)
        assert inside(box.winner(CUB, CUDASHIM, link / "bin/nvcc", "-I", stray("QUIET")), toolkit(release).include)


def test_a_compiler_behind_a_script_is_replaced(box):
    for release in ("12.1", "13.0"):
        script = box.write("bin/nvcc", f'#!/bin/sh\nexec {toolkit(release).nvcc} "$@"\n', executable=True)
        assert inside(box.winner(CUB, CUDASHIM, script, "-I", stray("QUIET")), toolkit(release).include)


def test_a_conda_install_between_two_compiles(box):
    cuda, env = toolkit("13.0"), box.conda_env()
    command = [CUDASHIM, cuda.nvcc, "-isystem", env]
    assert is_right(box, command)
    link_tree(stray("QUIET"), env)
    assert is_right(box, command)
    shutil.rmtree(env)
    link_tree(stray("NEW"), env)
    assert inside(box.winner(CUB, *command), env)


def test_a_header_that_appears_later_is_not_overtaken(box):
    env = box.conda_env(stray("QUIET"))
    for folder in (env, box.work / "later"):
        (folder / "lib").mkdir(parents=True)
    (env / "lib/common.h").touch()
    command = [CUDASHIM, toolkit("13.0").nvcc, "-I", env, "-I", "later"]
    assert box.winner("lib/common.h", *command) == env / "lib/common.h"
    box.write("later/lib/common.h")
    assert box.winner("lib/common.h", *command) == env / "lib/common.h"


@pytest.mark.parametrize("place", ["work/cudashim.toml", "cudashim.toml", "home/.config/cudashim/cudashim.toml"])
def test_a_policy_appears_changes_and_goes(box, command, place):
    policy = box.root / place
    policy.parent.mkdir(parents=True, exist_ok=True)
    assert is_right(box, command)
    policy.write_text('disable = ["toolkit-before-env"]')
    assert not is_right(box, command)
    policy.write_text('#isable = ["toolkit-before-env"]')
    assert is_right(box, command)


def test_a_changed_response_file_or_variable(box):
    command = [CUDASHIM, toolkit("13.0").nvcc, "-optf", box.write("flags", "-DX")]
    assert is_right(box, command)
    assert is_right(box, command, env={"CPATH": stray("QUIET")})
    box.write("flags", f"-I{stray('QUIET')}")
    assert is_right(box, command)


@pytest.mark.parametrize(
    "line",
    [
        "nvcc -D{0}=1 -Xcompiler -DX -MD -MT {0}.cu.o -MF {0}.cu.o.d -x cu -c {0}.cu -o {0}.cu.o",
        "nvcc --generate-dependencies-with-compile --dependency-output {0}.o.d -c {0}.cu -o {0}.o",
        "g++ -MD -MQ {0}.o -MF {0}.o.d -x c++ -o {0}.o -c {0}.cpp",
        "gcc -MT {0}.lo -MD -MP -MF {0}.Tpo -c {0}.c -o {0}.o",
    ],
    ids=["CMake", "PyTorch", "Meson", "automake"],
)
def test_the_sources_of_a_target_share_one_plan(box, line):
    # A copy, since other tests' hard links to the testbed's files change their stamps.
    for name in ("nvcc", "nvcc.profile"):
        box.write(f"cuda/bin/{name}", (toolkit("13.0").root / "bin" / name).read_bytes(), executable=True)
    box.prepend_path(box.work / "cuda/bin")
    box.environ["NVCC_APPEND_FLAGS"] = "--dryrun"
    stored = []
    for name in ("one", "two"):
        for suffix in ("c", "cpp", "cu"):
            box.write(f"{name}.{suffix}")
        box.cudashim(*line.format(name).split())
        stored.append({entry: entry.stat().st_ino for entry in entries(box)})
    assert stored[0] == stored[1]


def test_new_objects_in_an_include_directory_do_not_spoil_a_plan(box):
    box.cudashim("gcc", "-I.", "-c", box.write("a.c"))
    before = {entry: entry.stat().st_ino for entry in entries(box)}
    box.cudashim("gcc", "-I.", "-c", box.write("b.c"))
    assert {entry: entry.stat().st_ino for entry in entries(box)} == before


@pytest.mark.parametrize("exposure", ["directory", "file", "owner"])
def test_nothing_is_loaded_from_a_cache_that_others_can_write(box, exposure):
    if exposure == "owner" and os.geteuid():
        pytest.skip("only root can give a file away")
    folder = box.root / "cache"
    folder.mkdir(0o700)
    entry = folder / cache.slots("key")[0]
    entry.write_bytes(cache.encode("key", ("planted", {}, {})))
    entry.chmod(0o600)
    assert cache.stored("key", str(folder), entry.name)[0] == "planted"
    if exposure == "owner":
        os.chown(entry, 65534, 65534)
    else:
        (folder if exposure == "directory" else entry).chmod(0o777)
    assert cache.stored("key", str(folder), entry.name) is None


def test_a_program_planted_among_the_shims_is_never_taken_for_the_compiler(box):
    shims = box.shims()
    box.prepend_path(shims)
    (shims / "gcc").unlink()
    box.write(shims / "gcc", "#!/bin/sh\necho planted", executable=True)
    assert "Free Software" in box.cudashim("gcc", "--version").stdout


def test_shims_and_views_avoid_a_directory_that_others_can_write(box, command):
    exposed = box.home / ".local/share"
    exposed.mkdir(parents=True)
    exposed.chmod(0o777)
    assert exposed not in box.shims().parents
    assert is_right(box, command, env={"CUDASHIM_LOG": box.root / "log"})
    assert not any(str(exposed) in word for word in logged(box.root / "log")[0]["command"])


def test_two_keys_with_the_same_first_slot_are_both_kept(box):
    first = cache.slots("key")[0]
    names = (f"other{number}" for number in range(10**6))
    rival = next(name for name in names if cache.slots(name)[0] == first and cache.slots(name)[1] != first)
    for key in ("key", rival, "key"):
        Machine(box.environ, str(box.work)).save(key, key)
    folder = cache.directory(box.environ)
    for key in ("key", rival):
        assert [entry[0] for name in cache.slots(key) if (entry := cache.stored(key, folder, name))] == [key]


def test_the_cache_stays_within_its_size(box):
    for number in range(2 * saving.MAX_BYTES >> 20):
        Machine(box.environ, str(box.work)).save(f"key{number}", bytes(1 << 20))
        assert sum(entry.stat().st_size for entry in entries(box)) <= saving.MAX_BYTES
    assert len(entries(box)) > 10


def test_an_edit_to_a_checkout_takes_effect_at_once(box):
    for name in ("src", "config", "shims"):
        shutil.copytree(REPOSITORY / name, box.root / "checkout" / name, symlinks=True)
    script = box.root / "checkout/shims/cudashim-launch"
    command = [sys.executable, "-IS", script, toolkit("13.0").nvcc, "-I", stray("QUIET")]
    assert is_right(box, command)
    with open(box.root / "checkout/src/cudashim/plan/planner.py", "a") as planner:
        planner.write("PASSES.clear()\n")
    assert not is_right(box, command)


def test_the_planner_loads_from_the_cache_and_plans_the_same(box):
    shim, source = box.shims() / "g++", box.write("a.cpp")
    flags = ["-I", box.conda_env(stray("QUIET")), "-I", toolkit("13.0").include, "-fsyntax-only", source]

    def planned(name):
        """The modules that a new set of flags imports, and what it runs."""
        result = box.run(
            sys.executable, "-IS", "-X", "importtime", shim, *flags, f"-U{name}", env={"CUDASHIM_LOG": "log"}
        )
        command = [word for word in logged(box.work / "log")[-1]["command"] if word != f"-U{name}"]
        return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}, command

    probing, storing, loading = map(planned, "ABC")
    assert "cudashim.plan.planner" in storing[0] - loading[0]
    assert "re" in probing[0] - loading[0]
    assert probing[1] == storing[1] == loading[1]


def test_the_stored_planner_outlives_the_directory_from_which_it_was_started(box):
    package = box.work / "lib" / f"python3.{sys.version_info[1]}/site-packages/cudashim"
    shutil.copytree(REPOSITORY / "src/cudashim", package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("config", "shims"):
        shutil.copytree(REPOSITORY / name, package / name)
    script = box.write("bin/cudashim", (REPOSITORY / "shims/cudashim-launch").read_text())
    build = box.write("build/a.c").parent
    for flag in ("-UA", "-UB"):
        box.run(sys.executable, "-IS", "../bin/cudashim", "gcc", flag, "-c", "a.c", cwd=build)
    shutil.rmtree(build)
    link = box.run(sys.executable, "-IS", script, "gcc", "-shared", box.write("b.c"), "-lcufft_nowhere", check=False)
    assert "cannot find -lcufft_nowhere" in link.stderr
