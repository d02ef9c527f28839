"""Trees that release 0.1 configured name its shims and its launcher. They keep building, fixed, after an upgrade."""

import os
import shutil
import sys

import pytest

import projects
from support import REPOSITORY, logged, missing, program

RELEASED = "4e126e0"


@pytest.fixture
def installation(box):
    """A checkout of 0.1, and a function that upgrades it in place."""
    folder = box.root / "installation"
    folder.mkdir()
    if box.run("sh", "-c", f"git -C {REPOSITORY} archive {RELEASED} | tar -x -C {folder}", check=False).returncode:
        missing(f"commit {RELEASED}")
    libraries = os.path.dirname(os.path.dirname(pytest.__file__))

    def upgrade():
        for name in ("src", "config", "shims"):
            shutil.rmtree(folder / name)
            shutil.copytree(REPOSITORY / name, folder / name, symlinks=True)

    return ["env", f"PYTHONPATH={folder}/src:{libraries}", sys.executable, "-m", "cudashim"], upgrade


@pytest.mark.parametrize(
    ("project", "configure", "build"),
    [
        (projects.cmake_with_ninja, "cmake -GNinja -Bbuild", "ninja -C build"),
        (projects.system_cmake_with_make, "CXX='ccache g++' /usr/bin/cmake -Bbuild", "cmake --build build"),
        (projects.meson, "meson setup build", "ninja -C build"),
    ],
    ids=["Ninja", "Makefiles", "Meson"],
)
def test_a_tree_configured_under_run(box, cuda, installation, project, configure, build):
    released, upgrade = installation
    program("ccache")
    projects.example(box, guarded=True)
    project(box, cuda)
    box.run(*released, "run", "--", "sh", "-c", configure)
    assert box.run("grep", "-rl", "share/cudashim/shims", "build").stdout
    upgrade()
    hooks = [] if project is not projects.meson else [*released, "run", "--"]  # Meson names compilers, not their paths.
    box.run(*hooks, "sh", "-c", build, env={"CUDASHIM_LOG": box.root / "log"})
    assert box.run("build/example").stdout.count(str(cuda.cub_version)) == 2
    assert {record["format"] for record in logged(box.root / "log")} == {1}


def test_the_directory_of_shims(box, cuda, installation):
    released, upgrade = installation
    shims = box.run(*released, "shims").stdout.strip()
    upgrade()
    box.write("k.cu", projects.GUARD)
    for path in (f"{shims}:{box.environ['PATH']}", "/usr/bin:/bin"):
        box.run(f"{shims}/nvcc", "-I", box.environ["POLLUTED"], "-c", "k.cu", env={"PATH": path})
