"""What `cudashim run` adds to a real build: `python tests/benchmarks/whole_build.py 'SHELL COMMAND' [ROUNDS]`.

The command runs with and without it at the same time, as a machine's speed drifts by more than the 1% that we look
for. Each starts in an empty directory, and should use at most half of the cores.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from overhead import RUN, table


def timed(argv):
    """Wall and CPU seconds of a command and its descendants."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, argv
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main(command, rounds="5"):
    contestants = {"alone": ["sh", "-c", command], "under run": [*RUN, "sh", "-c", command]}
    with ThreadPoolExecutor() as pool:
        pairs = [list(pool.map(timed, contestants.values())) for _ in range(int(rounds))]
    samples = dict(zip(contestants, zip(*pairs)))
    rows = {name: [f"{statistics.median(column):.2f}" for column in zip(*runs)] for name, runs in samples.items()}
    ratios = [[hooked[column] / alone[column] for alone, hooked in pairs] for column in (0, 1)]
    rows["ratio"] = [f"{statistics.median(each):.3f}x ({min(each):.3f} to {max(each):.3f})" for each in ratios]
    table(["whole command", "wall, s", "CPU, s"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
