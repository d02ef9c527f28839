"""Orders that users write, and the policies they can opt into."""

import pytest

from support import CUDASHIM, REPOSITORY, inside, stray, toolkit

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("flags", [["-isystem", "-isystem"], ["-I", "-I"], ["-I", "-isystem"], ["-I", "-idirafter"]])
def test_a_group_of_ones_own_before_the_environment(box, flags):
    env = box.conda_env()
    (env / "mpi.h").touch()
    site = box.write("site/4.1/include/mpi.h")
    command = [CUDASHIM, "g++", flags[0], env, flags[1], site.parent]
    assert box.winner("mpi.h", *command) == env / "mpi.h"
    box.write("cudashim.toml", '[groups]\nsite = ["site/*/include"]\n[[order]]\nfirst = "site"\nthen = "env"\n')
    assert box.winner("mpi.h", *command) == site


@pytest.mark.parametrize("how", ["path", "name", "use"])
def test_environment_last(box, how):
    env = box.conda_env()
    for name in ("pybind11.h", "stdint.h"):
        (env / name).touch()
    own = box.write("third_party/pybind11.h")
    command = [CUDASHIM, "g++", "-I", env, "-isystem", own.parent]
    assert box.winner("pybind11.h", *command) == env / "pybind11.h"
    if how == "use":
        box.write("cudashim.toml", 'use = ["environment-last"]')
    else:
        box.environ["CUDASHIM_CONFIG"] = (
            REPOSITORY / "config/environment-last.toml" if how == "path" else "environment-last"
        )
    assert box.winner("pybind11.h", *command) == own
    assert box.winner("stdint.h", *command) == env / "stdint.h"


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_toolkit_first(box, flag):
    cuda = toolkit("13.0")
    command = [CUDASHIM, cuda.nvcc, flag, stray("NEW")]
    assert inside(box.winner("cub/version.cuh", *command), stray("NEW"))
    assert inside(box.winner("cub/version.cuh", *command, env={"CUDASHIM_CONFIG": "toolkit-first"}), cuda.include)


def test_a_default_rule_can_be_switched_off(box):
    box.write("cudashim.toml", 'disable = ["toolkit-before-env"]')
    assert inside(box.winner("cub/version.cuh", CUDASHIM, toolkit("13.0").nvcc, "-I", stray("QUIET")), stray("QUIET"))


def test_an_order_of_ones_own_outranks_the_default(box):
    box.write("cudashim.toml", f'[groups]\nmine = "{stray("QUIET")}"\n[[order]]\nfirst = "mine"\nthen = "toolkit"\n')
    assert inside(box.winner("cub/version.cuh", CUDASHIM, toolkit("13.0").nvcc, "-I", stray("QUIET")), stray("QUIET"))


def test_orders_that_clash_over_one_directory_name_both_rules(box):
    for name in "ab":
        box.write(f"{name}/x.h")
    groups = '[groups]\na = "a"\nb = "b"\nalso_a = "a"\n'
    box.write("cudashim.toml", groups + '[[order]]\nfirst = "a"\nthen = "b"\n[[order]]\nfirst = "b"\nthen = "also_a"\n')
    result = box.cudashim("gcc", "-Ia", "-Ib", "-c", box.write("m.c"), check=False)
    assert result.returncode == 2
    assert "a-before-b" in result.stderr
    assert "b-before-also_a" in result.stderr


def test_an_order_of_too_many_pairs_is_refused(box):
    box.write("cudashim.toml", '[groups]\na = "a/*"\nb = "b/*"\n[[order]]\nfirst = "b"\nthen = "a"')
    flags = [f"-I{box.write(f'{group}/{number}/x.h').parent}" for group in "ab" for number in range(320)]
    result = box.cudashim("gcc", *flags, "-c", box.write("m.c"), check=False)
    assert result.returncode == 2 and "b-before-a" in result.stderr and "100,000 pairs" in result.stderr
