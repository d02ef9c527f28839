"""A missing part is installed by the installer in use. Each command is pasted, and the build then has to work.

The part is the profiler's header, which is the smallest.
"""

import os
import sys
from pathlib import Path

import pytest

from pasting import after_summary, commands_in, paste
from support import SCRIPTS, link_tree, part, program, toolkit

BUILD = ["nvcc", "-E", "a.cpp", "-o", "a.ii"]


@pytest.fixture(autouse=True)
def project(box):
    box.reach_package_index()
    box.write("a.cpp", "#include <cuda_profiler_api.h>\n")
    box.environ["PATH"] = "/usr/bin:/bin"
    put_on_path(box, SCRIPTS / "cudashim")


def put_on_path(box, path):
    (box.root / "bin").mkdir(exist_ok=True)
    (box.root / "bin" / path.name).symlink_to(path)
    box.prepend_path(box.root / "bin")


def mend(box, tool):
    advice = after_summary(box, *BUILD)
    assert "needs <cuda_profiler_api.h>" in advice
    assert tool in commands_in(advice)[0]
    paste(box, advice)
    return advice


def virtualenv(box, tool):
    venv = box.root / "venv"
    if tool == "uv":
        put_on_path(box, SCRIPTS / "uv")
        box.run("uv", "venv", "--python", sys.executable, venv)
    else:
        box.run(sys.executable, "-m", "venv", venv)
    box.environ["VIRTUAL_ENV"] = venv
    return next(venv.glob("lib/python*/site-packages"))


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_toolkit_in_wheels(box, tool):
    """CUDA 13.5's CCCL has a number of its own."""
    site = virtualenv(box, tool)
    link_tree(part("wheels-13.5"), site)
    box.run("sh", "-c", "rm -r nvidia/cu13/include/cccl nvidia/cu13/include/nv nvidia_cuda_cccl-*", cwd=site)
    box.write("a.cpp", "#include <cuda_profiler_api.h>\n#include <cub/version.cuh>\n")
    box.prepend_path(site / "nvidia/cu13/bin")
    assert "CCCL" in mend(box, f"{tool} {'install' if tool == 'pip' else 'pip install'}")


@pytest.mark.parametrize("environment", [True, False], ids=["virtualenv", "bare"])
def test_a_toolkit_that_no_package_manager_installed(box, environment):
    box.prepend_path(box.installer_layout(toolkit("13.0")).nvcc.parent)
    if environment:
        virtualenv(box, "uv")
    else:
        put_on_path(box, SCRIPTS / "uv")
    mend(box, "uv pip install")


@pytest.mark.parametrize("tool", ["conda", "mamba", "micromamba", "pixi"])
def test_a_conda_environment(box, tool):
    """All four are on PATH, so the command has to be that of the one which made the environment."""
    for name in ("conda", "mamba", "pixi"):
        put_on_path(box, part("installers") / "bin" / name)
    put_on_path(box, Path(program("micromamba")))
    box.prepend_path(box.installer_layout(toolkit("13.0")).nvcc.parent)
    box.environ.update(CONDA_PKGS_DIRS=box.root / "packages", MAMBA_ROOT_PREFIX=box.root / "mamba")
    # conda and mamba trust the machine's certificates only if they are told of them.
    box.environ["CONDA_SSL_VERIFY"] = box.environ["MAMBA_SSL_VERIFY"] = os.environ.get("SSL_CERT_FILE")
    if tool == "pixi":
        box.run("pixi", "init", box.root / "workspace")
        box.run("pixi", "add", "cuda-version=13.0", cwd=box.root / "workspace")
        prefix = box.root / "workspace/.pixi/envs/default"
    else:
        box.run(tool, "create", "-y", "-p", prefix := box.root / "env", "-c", "conda-forge", "cuda-version=13.0")
    box.environ["CONDA_PREFIX"] = prefix
    assert commands_in(mend(box, tool))[0].startswith(f"{tool} ")
