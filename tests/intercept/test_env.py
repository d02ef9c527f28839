"""`env` in real shells, and in conda's activation."""

import shutil

import pytest

from projects import GUARD
from support import CUDASHIM, RUN, part, program

EVALUATE = {"bash": 'eval "$(cudashim env {})"', "zsh": 'eval "$(cudashim env {})"', "fish": "cudashim env {} | source"}


def environments(box, shell, steps, launcher=(), **options):
    """The shell's environment at the start and after each step."""
    script = "".join(f"{step}\nenv -0 > state{number}\n" for number, step in enumerate(["true", *steps]))
    box.run(*launcher, program(shell), "-c", f"{script}true", **options)
    states = [(box.work / f"state{number}").read_bytes().split(b"\0")[:-1] for number in range(len(steps) + 1)]
    return [dict(item.split(b"=", 1) for item in state) for state in states]


def is_hooked(environ):
    return b"libcudashim-hook.so" in environ.get(b"LD_PRELOAD", b"") or b"CUDASHIM_HOOK" in environ


@pytest.mark.parametrize("shell", EVALUATE)
def test_twice_equals_once_and_undo_restores(box, cuda, shell):
    hook, undo = EVALUATE[shell].format("--with-cuda"), EVALUATE[shell].format("--undo")
    env = {"LD_PRELOAD": "libm.so.6", "CUDASHIM_LOG": "log"}
    start, once, twice, undone = environments(box, shell, [hook, hook, undo], env=env)
    assert is_hooked(once) and once[b"LD_PRELOAD"].startswith(b"libm.so.6:")
    assert twice == once
    assert undone == start


@pytest.mark.parametrize("shell", EVALUATE)
def test_undo_in_a_shell_that_has_the_hook_loaded(box, shell):
    outer = ["bash", "-c", 'eval "$(cudashim env)"; "$@"; true', "bash"]
    steps = [EVALUATE[shell].format(option) for option in ("--undo", "")]
    assert list(map(is_hooked, environments(box, shell, steps, launcher=outer))) == [True, False, True]


@pytest.mark.parametrize("shell", EVALUATE)
def test_text_stays_text(box, cuda, shell):
    nasty = "a b'c\"d\\e$(touch pwned)`touch pwned`(touch pwned)*\n!"
    box.write("k.cu", GUARD)
    steps = [EVALUATE[shell].format(f"--shell {shell}"), "nvcc -I $POLLUTED -c k.cu"]
    hooked = environments(box, shell, steps, env={"HOME": box.root / nasty, "CUDASHIM_LOG": nasty})[1]
    assert hooked[b"CUDASHIM_LOG"] == bytes(box.work / nasty)
    assert (box.work / "k.o").exists()
    assert not (box.work / "pwned").exists()


def test_undo_keeps_a_library_that_was_added_since(box):
    steps = [EVALUATE["bash"].format(""), "LD_PRELOAD+=' libm.so.6'", EVALUATE["bash"].format("--undo")]
    assert environments(box, "bash", steps)[-1][b"LD_PRELOAD"] == b"libm.so.6"


def test_run_and_env_set_the_same_variables(box, cuda):
    by_env = environments(box, "bash", [EVALUATE["bash"].format("--with-cuda")])[1]
    by_run = environments(box, "bash", [], launcher=[*RUN[:2], "--with-cuda", "--"])[0]
    assert by_run.pop(b"CUDASHIM_RUN") and by_run == by_env


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_a_conda_env_is_hooked_only_while_it_is_active(box, cuda, shell):
    """cudashim is installed in the env, and uninstalled while that is active."""
    ours, other = box.conda_env(name="our env").parent, box.conda_env(name="other").parent
    for prefix in (ours, other):
        (prefix / "conda-meta/history").touch()
    (ours / "bin").mkdir()
    (ours / "bin/cudashim").symlink_to(CUDASHIM)
    box.run(ours / "bin/cudashim", "env", "--install", env={"CONDA_PREFIX": ours})
    box.environ.update(PATH=f"{cuda.root}/bin:/usr/bin:/bin", OURS=ours, OTHER=other)
    conda = part("installers") / "bin/conda"
    setup = f'eval "$({conda} shell.bash hook)"' if shell == "bash" else f"{conda} shell.fish hook | source"
    box.write("k.cu", GUARD)
    steps = [
        f'{setup}; conda activate "$OURS"; nvcc -I $POLLUTED -c k.cu',
        'conda activate "$OTHER"',
        "conda deactivate",
    ]
    steps += ['rm "$OURS/bin/cudashim"; conda deactivate', 'conda activate "$OURS"']
    assert list(map(is_hooked, environments(box, shell, steps))) == [False, True, False, True, False, False]
    assert (box.work / "k.o").exists()
    box.cudashim("env", "--uninstall", env={"CONDA_PREFIX": ours})
    assert not list(ours.glob("etc/conda/*/*"))


def test_install_needs_a_conda_env(box):
    shutil.rmtree(box.conda_env().parent / "conda-meta")
    for prefix in (None, box.root / "env"):
        result = box.cudashim("env", "--install", env={"CONDA_PREFIX": prefix}, check=False)
        assert (result.returncode, "conda env" in result.stderr) == (2, True)
