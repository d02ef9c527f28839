"""How long `--toolkit auto` takes to choose, and what `--arch` saves a build.

Usage: python tests/benchmarks/toolkit.py                    choose among the testbed's toolkits
       python tests/benchmarks/toolkit.py ARCH CMD...        time a build that starts afresh, with and without --arch
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import testbed

SCRIPTS = sysconfig.get_path("scripts")
CUDASHIM = f"{SCRIPTS}/cudashim"
AUTO = ["--toolkit", "auto", "--offline"]
ROUNDS = 9


def timed(command, environ=None):
    """Return the seconds that a command takes on the clock, and on all processors together."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def choosing():
    toolkits = [f"{testbed.HOME}/cuda-{release}/bin" for release in ("12.1", "12.9", "13.0")]
    wheels = [f"{testbed.HOME}/{name}" for name in ("torch-2.14.1", "wheels-13.5")]
    wrong_nvcc = {"PATH": ":".join([*toolkits, SCRIPTS, "/usr/bin"])}
    with_torch = {**wrong_nvcc, "PYTHONPATH": ":".join(wheels)}
    shells = {
        "a sound shell": wrong_nvcc,
        "PyTorch needs another nvcc": with_torch,
        "and another gcc": {**with_torch, "CXX": f"{testbed.HOME}/conda-gcc-16/bin/g++"},
    }
    print(f"{'whole `cudashim env`, ms: clock (processor)':44}{'plain':>12}{'auto':>12}{'empty cache':>12}")
    for name, variables in shells.items():
        with tempfile.TemporaryDirectory() as home:
            environ = {**variables, "HOME": home, "CUDASHIM_CACHE_DIR": f"{home}/cache"}
            timed([CUDASHIM, "env", *AUTO], environ)
            rounds = []
            for _ in range(ROUNDS):
                shutil.rmtree(f"{home}/cache", ignore_errors=True)
                cold, warm, plain = (timed([CUDASHIM, "env", *options], environ) for options in (AUTO, AUTO, []))
                rounds.append((plain, warm, cold))
        medians = [[round(1000 * statistics.median(times)) for times in zip(*column)] for column in zip(*rounds)]
        print(f"{name:44}" + "".join(f"{f'{clock} ({processor})':>12}" for clock, processor in medians))


def building(arch, command):
    one, every = (timed([CUDASHIM, "run", *AUTO, *options, "--", *command]) for options in (["--arch", arch], []))
    print(f"on {len(os.sched_getaffinity(0))} processors")
    for name, short, long in zip(("clock", "processor"), one, every):
        print(f"{name}: {long:.0f} s, and {short:.0f} s with --arch {arch}: {long / short:.1f} times as fast")


if __name__ == "__main__":
    building(sys.argv[1], sys.argv[2:]) if sys.argv[1:] else choosing()
