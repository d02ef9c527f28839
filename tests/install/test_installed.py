"""Installed outside the checkout, by each installer and in awkward places, it does the main job."""

import shutil
import subprocess
import sys

import pytest

from support import REPOSITORY, inside, part, program, stray, toolkit


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the sdist, so that both are tested."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "-o", folder, REPOSITORY], check=True, capture_output=True)
    return next(folder.glob("*-py3-none-any.whl"))


def make_environment(box, kind, prefix):
    """Returns the command that installs into it."""
    box.reach_package_index()
    if kind == "conda":
        shutil.copytree(part("conda-python"), prefix, symlinks=True)
    elif kind == "uv":
        box.run(program("uv"), "venv", "-p", sys.executable, prefix)
        return [program("uv"), "pip", "install", "-p", prefix / "bin/python"]
    else:
        box.run(sys.executable, "-m", "venv", prefix)
    return [prefix / "bin/python", "-m", "pip", "install", "-q"]


def does_the_main_job(box, cudashim):
    cuda = toolkit("13.0")
    box.environ["PATH"] = f"{cuda.root}/bin:/usr/bin:/bin"
    flags = ["-I", stray("QUIET")]
    assert inside(box.winner("cub/version.cuh", cuda.nvcc, *flags), stray("QUIET"))
    shims = box.run(cudashim, "shims", "--nvcc").stdout.strip()
    foreign = {"PYTHONHOME": "/nowhere", "PYTHONPATH": str(box.write("foreign/tomli.py", "1 / 0").parent)}
    for command in ([cudashim, cuda.nvcc], [f"{shims}/nvcc"], [cudashim, "run", "--", "sh", "-c", 'nvcc "$@"', "sh"]):
        shutil.rmtree(box.home / ".cache", ignore_errors=True)
        assert inside(box.winner("cub/version.cuh", *command, *flags, env=foreign), cuda.include)
    for command in ([cudashim, "g++"], [f"{shims}/g++"]):
        assert inside(box.winner("cub/version.cuh", "env", "-i", *command, *flags, "-I", cuda.include), cuda.include)
    return shims


@pytest.mark.parametrize("kind", ["venv", "conda", "uv"])
@pytest.mark.parametrize("place", ["env", "an env's ünusual/" + "long" * 50 + "/" + "long" * 20])
def test_from_a_wheel(box, wheel, kind, place):
    prefix = box.root / place
    box.run(*make_environment(box, kind, prefix), wheel)
    does_the_main_job(box, prefix / "bin/cudashim")


@pytest.mark.parametrize("kind", ["venv", "conda"])
def test_from_a_git_url(box, kind):
    clone = box.root / "repository"
    shutil.copytree(REPOSITORY, clone, symlinks=True, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
        box.run(program("git"), *step, cwd=clone)
    box.run(*make_environment(box, kind, box.root / "env"), f"git+file://{clone}")
    shutil.rmtree(clone)
    does_the_main_job(box, box.root / "env/bin/cudashim")


def test_through_a_link_as_pipx_makes_and_across_an_upgrade(box, wheel):
    install = make_environment(box, "venv", box.root / "env")
    box.run(*install, wheel)
    (box.work / "cudashim").symlink_to(box.root / "env/bin/cudashim")
    shims = does_the_main_job(box, box.work / "cudashim")
    box.run(*install, "--force-reinstall", "--no-deps", wheel)
    assert inside(box.winner("cub/version.cuh", f"{shims}/nvcc", "-I", stray("QUIET")), toolkit("13.0").include)
    assert does_the_main_job(box, box.work / "cudashim") == shims


def test_run_plans_with_what_the_launcher_has_probed(box, wheel):
    box.run(*make_environment(box, "venv", box.root / "env"), wheel)
    run = [box.root / "env/bin/cudashim", "run", "--", "env"]
    command = [toolkit("13.0").nvcc, "-I", box.conda_env(stray("QUIET"), name="polluted")]
    box.run(*run, *command, "-E", box.write("k.cpp"))
    without_launcher = [*run, "CUDASHIM_HOOK=/nowhere/cudashim-launch", *command, "-UNEW"]
    assert inside(box.winner("cub/version.cuh", *without_launcher), toolkit("13.0").include)


def test_the_readmes_demo(box):
    box.reach_package_index()
    box.environ["PATH"] = "/usr/bin:/bin"
    printed = box.run(sys.executable, REPOSITORY / "docs/example/demo.py").stdout
    assert "CUB_VERSION 101501 in device code" in printed
    assert "CUB_VERSION 300001 in device code, 300001 in host code" in printed
