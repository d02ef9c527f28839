"""Random commands, with gcc, clang and nvcc as the oracle.

CUDASHIM_PROPERTY_COMMANDS=20000 is the long mode. Each world is seeded by its number.
"""

import os
import random
import re
import shlex
import shutil
import subprocess

import pytest

from cudashim.launch.invocation import resolve
from cudashim.launch.prepare import plan_invocation
from cudashim.store.machine import Machine
from support import search_list
from worlds import HEADERS, OTHERS, RETIRED, TOOLKIT_HEADERS, Case, World

COMMANDS_PER_WORLD = 40
WORLDS = int(os.environ.get("CUDASHIM_PROPERTY_COMMANDS", "480")) // COMMANDS_PER_WORLD


class Outcome:
    """What the real compiler searched and found."""

    def __init__(self, case, argv, environ):
        world = case.world
        done = subprocess.run(argv, env=environ, cwd=world.work, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.order = search_list(done.stderr)
        folders = list(world.holds)
        found = re.findall(r"^FOUND (\d+) (\d+)$", done.stdout, re.M)
        self.winners = {HEADERS[int(header)]: folders[int(folder)] for header, folder in found}
        depfile = (world.work / "all.d").read_text() if case.lists_user_headers else ""
        self.listed = {header for header in OTHERS if f"/{header}" in depfile}


def plan_for(argv, environ, world):
    machine = Machine(environ, str(world.work))
    return plan_invocation(machine, resolve(machine, argv))


def allowed_winners(header, before, world):
    """The default policy, stated anew: toolkit headers resolve as if the stray copies were not there."""
    was = before.winners.get(header)
    searched = [(world.work / path).resolve() for path in before.order] + world.toolkit_directories
    holders = [folder for folder in searched if header in world.holds.get(folder, ())]
    rightful = next((folder for folder in holders if folder not in world.strays), None)
    if was is None:
        return {None, rightful}
    if header == RETIRED:  # Only strays have it, so any will do.
        return set(holders)
    return {rightful if header in TOOLKIT_HEADERS else was}


def check(case, environ):
    world = case.world
    plan = plan_for(case.argv, environ, world)
    before = Outcome(case, case.argv, environ)
    assert [directory.path for directory in plan.before] == before.order, "the model of the given order"

    environ = {name: value for name, value in environ.items() if name not in plan.unset}
    after = before if plan.argv == case.argv else Outcome(case, plan.argv, environ)
    assert [directory.path for directory in plan.after] == after.order, f"the model of {shlex.join(plan.argv)}"
    for header in HEADERS:
        assert after.winners.get(header) in allowed_winners(header, before, world), f"{header}: {shlex.join(plan.argv)}"
    assert after.listed >= before.listed, f"the depfile of {shlex.join(plan.argv)}"
    assert bool(plan.fixes) == (plan.argv != case.argv), "every edit has a rule"
    assert plan_for(plan.argv, environ, world).argv == plan.argv, "twice equals once"


@pytest.mark.parametrize("seed", range(WORLDS))
def test_model_and_plan_agree_with_the_compilers(box, seed, monkeypatch):
    monkeypatch.setenv("HOME", str(box.home))
    rng = random.Random(seed)
    world = World(box.root / "world", rng)
    for number in range(COMMANDS_PER_WORLD):
        case = Case(world, rng, number)
        try:
            check(case, {**box.environ, **case.variables})
        except Exception as error:
            raise AssertionError(f"in {world.work} with {case.variables}:\n{shlex.join(case.argv)}") from error
    shutil.rmtree(world.root)
