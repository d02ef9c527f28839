"""A host compile is not moved to a toolkit that its build neither names nor links."""

import pytest

from support import CUDASHIM, inside, stray, toolkit

RUNTIME = "cuda_runtime_api.h"


def test_the_active_environments_own_toolkit_beats_a_stale_cuda_home(box):
    active, stale = toolkit("12.9"), toolkit("12.1")
    env = {"CONDA_PREFIX": active.root, "CUDA_HOME": stale.root}
    assert inside(box.winner(RUNTIME, CUDASHIM, "g++", "-I", active.include, env=env), active.include)
    # Its activation script adds that flag to every compile, so a build that also names the other one means it.
    both = ["-I", active.include, "-I", stale.include]
    assert inside(box.winner(RUNTIME, CUDASHIM, "g++", *both, env=env), stale.include)


def test_a_program_built_against_a_runtime_wheel(box):
    cuda = toolkit("13.0")
    command = [CUDASHIM, "g++", "-I", stray("RT118"), "-I", stray("CRT118")]
    assert inside(box.winner(RUNTIME, *command, env={"CUDA_HOME": cuda.root}), stray("RT118"))
    assert inside(box.winner(RUNTIME, *command, "-I", cuda.include), cuda.include)
    assert inside(box.winner(RUNTIME, *command, env={"CUDASHIM_TOOLKIT": cuda.root}), cuda.include)


@pytest.mark.parametrize("setting", ["CMAKE_CUDA_COMPILER", "CUDAToolkit_NVCC_EXECUTABLE", "CUDA_NVCC_EXECUTABLE"])
def test_the_toolkit_that_cmake_found(box, setting):
    found, other = toolkit("12.9"), toolkit("12.1")
    box.write("CMakeCache.txt", f"{setting}:FILEPATH={found.nvcc}\n")
    command = ["g++", "-isystem", other.include, "-isystem", found.include]
    assert inside(box.winner(RUNTIME, *command), other.include)
    assert inside(box.winner(RUNTIME, CUDASHIM, *command, env={"CUDA_HOME": other.root}), found.include)
