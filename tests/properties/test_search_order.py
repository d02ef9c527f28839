"""Random commands, with gcc, clang and nvcc as the oracle.

CUDASHIM_PROPERTY_COMMANDS=20000 is the long mode. Each world is seeded by its number.
"""

import json
import os
import random
import re
import shlex
import shutil
import subprocess

import pytest

from cudashim.launch import plans
from cudashim.launch.prepare import prepare
from cudashim.plan.call import resolve
from cudashim.plan.planner import plan_call
from cudashim.system.machine import Machine
from support import CUDASHIM, RUN, logged, search_list
from worlds import HEADERS, OTHERS, RETIRED, TOOLKIT_HEADERS, Case, World

COMMANDS_PER_WORLD = 40
# Starting processes takes most of the time, so only one command in this many goes by each real way in.
SAMPLING = 20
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


def draft_for(argv, environ, world):
    machine = Machine(environ, str(world.work))
    return plan_call(machine, resolve(machine, argv))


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
    world, cwd = case.world, str(case.world.work)
    draft = draft_for(case.argv, environ, world)
    before = Outcome(case, case.argv, environ)
    assert [directory.path for directory in draft.before] == before.order, "the model of the given order"

    argv = ["cudashim", *case.argv]
    _, command, changed = plans.apply(prepare(Machine(environ, cwd), argv), argv, environ)
    # A plan lapses when the minute of a script's answer ends, and when another test links the testbed's nvcc.
    for _ in range(10):
        if warm := plans.recall(argv, environ, cwd):
            break
        prepare(Machine(environ, cwd), argv)
    assert plans.apply(warm, argv, environ)[1:] == (command, changed), "warm equals cold"
    after = before if command == case.argv else Outcome(case, command, changed)
    assert [directory.path for directory in draft.after] == after.order, f"the model of {shlex.join(command)}"
    for header in HEADERS:
        assert after.winners.get(header) in allowed_winners(header, before, world), f"{header}: {shlex.join(command)}"
    assert after.listed >= before.listed, f"the depfile of {shlex.join(command)}"
    assert bool(draft.fixes) == (command != case.argv), "every edit has a rule"
    assert draft_for(command, {**changed, "CUDASHIM_PLANNED": ""}, world).argv == command, "twice equals once"
    if case.number % SAMPLING == 0:
        check_ways_in(case, environ, command, after)


def check_ways_in(case, environ, command, expected):
    """Cold and warm, by the launcher and under `run`, the compiler gets what `explain` shows."""
    work = case.world.work
    environ = {**environ, "CUDASHIM_CACHE_DIR": str(work / f"cache{case.number}"), "CUDASHIM_LOG": str(work / "log")}
    for way in ([CUDASHIM], [CUDASHIM], RUN):
        assert Outcome(case, [*way, *case.argv], environ).order == expected.order, way
        assert logged(work / "log")[-1]["command"] == command, way
    explained = subprocess.check_output([CUDASHIM, "explain", "--json", "--", *case.argv], env=environ, cwd=work)
    assert json.loads(explained)["command"] == command, "explain equals what was execed"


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
