"""`env` in real shells."""

import pytest

from support import program

EVALUATE = {"bash": 'eval "$(cudashim env {})"', "zsh": 'eval "$(cudashim env {})"', "fish": "cudashim env {} | source"}


def environments(box, shell, steps, **options):
    """The shell's environment at the start and after each step."""
    script = "".join(f"{step}\nenv -0 > state{number}\n" for number, step in enumerate(["true", *steps]))
    box.run(program(shell), "-c", f"{script}true", **options)
    states = [(box.work / f"state{number}").read_bytes().split(b"\0")[:-1] for number in range(len(steps) + 1)]
    return [dict(item.split(b"=", 1) for item in state) for state in states]


@pytest.mark.parametrize("shell", EVALUATE)
def test_twice_equals_once_and_undo_restores(box, cuda, shell):
    hook, undo = EVALUATE[shell].format(""), EVALUATE[shell].format("--undo")
    env = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_COMPILERCHECK": "content"}
    start, once, twice, undone = environments(box, shell, [hook, hook, undo], env=env)
    assert once[b"CUDA_HOME"] == bytes(cuda.root) + b"/"
    assert once[b"CMAKE_CXX_COMPILER_LAUNCHER"].endswith(b"/cudashim-launch;ccache")
    assert twice == once
    assert undone == start


@pytest.mark.parametrize("shell", EVALUATE)
def test_text_stays_text(box, cuda, shell):
    nasty = "a b'c\"d\\e$(touch pwned)`touch pwned`(touch pwned)*\n!"
    box.write("k.cu", "#include <cub/version.cuh>\nstatic_assert(CUB_VERSION > 200000);")
    env = {"HOME": box.root / nasty, "CMAKE_C_COMPILER_LAUNCHER": nasty}
    steps = [EVALUATE[shell].format(f"--shell {shell}"), "nvcc -I $POLLUTED -c k.cu"]
    assert environments(box, shell, steps, env=env)[1][b"CMAKE_C_COMPILER_LAUNCHER"].endswith(f";{nasty}".encode())
    assert (box.work / "k.o").exists()
    assert not (box.work / "pwned").exists()


def test_undo_keeps_the_shims_that_the_user_put_on_path(box, cuda):
    box.prepend_path(box.shims())
    start, _, undone = environments(box, "bash", [EVALUATE["bash"].format(option) for option in ("", "--undo")])
    assert undone == start


def test_undo_keeps_a_launcher_that_was_added_since(box, cuda):
    steps = [EVALUATE["bash"].format(""), "CMAKE_C_COMPILER_LAUNCHER+=';ccache'", EVALUATE["bash"].format("--undo")]
    assert environments(box, "bash", steps)[-1][b"CMAKE_C_COMPILER_LAUNCHER"] == b"ccache"


def test_run_and_env_set_the_same_hooks(box, cuda):
    by_env = environments(box, "bash", [EVALUATE["bash"].format("--with-cuda")])[1]
    by_run = box.cudashim("run", "--with-cuda", "--", "bash", "-c", "env -0; true").stdout.encode().split(b"\0")[:-1]
    assert {item for item in by_run if b"TALLY" not in item} == {b"=".join(item) for item in by_env.items()}


def test_the_users_own_roots_are_kept(box, cuda):
    hooked = environments(box, "bash", [EVALUATE["bash"].format("")], env={"CUDA_PATH": "/mine"})[1]
    assert hooked[b"CUDA_HOME"] == hooked[b"CUDA_PATH"] == b"/mine"
