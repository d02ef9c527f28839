"""What cudashim costs, as ratios from one run.

    python tests/benchmarks/overhead.py [--peer NAME=COMMAND]... [--rounds N]
    python tests/benchmarks/overhead.py --whole 'SHELL COMMAND' [--rounds N]

The first form times each way in against a `python -IS` that only execs. The compiler is a stand-in that exits
at once and passes probes on to the real one. A peer's COMMAND, which may start with NAME=VALUE words, takes the
place of `nvcc` and finds the stand-in on PATH. The second form times a real build, with and without `cudashim run`
side by side. Each starts in an empty directory, and should use at most half of the cores.
"""

import argparse
import itertools
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support import CUDASHIM, Sandbox, stray, toolkit

STAND_IN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
int main(int argc, char **argv) {
  if (getenv("LC_ALL")) { /* Only probes set it. */
    argv[0] = REAL;
    return execv(REAL, argv);
  }
  struct rusage usage;
  if (getenv("REPORT_MEMORY") && !getrusage(RUSAGE_SELF, &usage)) printf("%ld\n", usage.ru_maxrss);
}
"""
BARE = "import posix, sys\nposix.execv({!r}, sys.argv)\n"
# Include directories in each command. With their other options these have about 10, 130 and 1300 arguments.
SIZES = {"probe": 2, "PyTorch": 47, "10x": 470, "file": 47}


class Bench:
    def __init__(self, root):
        self.box = box = Sandbox(root)
        self.cuda = toolkit("13.0")
        (box.work / "stand-ins").mkdir()
        for name, real in [("nvcc", self.cuda.nvcc), ("gcc", "/usr/bin/gcc")]:
            box.run("gcc", "-O2", f'-DREAL="{real}"', box.write("stand-in.c", STAND_IN), "-o", f"stand-ins/{name}")
        box.prepend_path(box.work / "stand-ins")
        self.nvcc = str(box.work / "stand-ins/nvcc")
        self.bare = box.write("bare", f"#!{sys.executable} -IS\n" + BARE.format(self.nvcc), executable=True)
        self.environments = {False: box.conda_env(name="clean"), True: box.conda_env(stray("QUIET"), name="polluted")}
        for number in range(300):
            for include in self.environments.values():
                (include / f"library{number}.h").touch()
        printed = box.cudashim("run", "--", "env", "-0").stdout
        self.hooked = dict(item.split("=", 1) for item in printed.split("\0")[:-1])
        self.plain = box.environ

    def arguments(self, size, polluted, host=False):
        count = SIZES[size]
        folders = [self.box.write(f"third_party/p{n}/include/p{n}/api.h").parent.parent for n in range(count - 2)]
        includes = [f"-I{folder}" for folder in folders[: count * 2 // 3]]
        for folder in [*folders[count * 2 // 3 :], self.environments[polluted], self.cuda.include]:
            includes += ["-isystem", str(folder)]
        if size == "file":
            name = self.box.write(f"includes-{polluted}.rsp", " ".join(includes))
            includes = [f"@{name}"] if host else ["--options-file", str(name)]
        others = [f"-DOPTION_{number}=1" for number in range(count * 3 // 4)]
        for number in range(count // 4):
            others += ["-Wno-error=x", "-fPIC"] if host else ["-Xcudafe", f"--diag_suppress={number}"]
        return [*others, *includes, "-O3", "-x", "c++" if host else "cu", "-c"]

    def ways_in(self):
        """name -> (words, environment, whether the compiler is the host's)"""
        shims = self.box.shims()
        on_path = {**self.plain, "PATH": f"{shims}:{self.plain['PATH']}"}
        hooked = {name: value for name, value in self.hooked.items() if name != "CUDASHIM_TALLY"}
        tallied = {**hooked, "CUDASHIM_TALLY": str(self.box.write("tally"))}
        launcher = hooked["CMAKE_CUDA_COMPILER_LAUNCHER"]
        beneath = {**on_path, "_HERE_": str(self.cuda.root / "bin")}
        return {
            "shim": ([f"{shims}/nvcc"], on_path, False),
            "launcher under run": ([launcher, self.nvcc], tallied, False),
            "cudashim nvcc": ([CUDASHIM, "nvcc"], self.plain, False),
            "host shim beneath nvcc": ([f"{shims}/gcc"], beneath, True),
        }


def once(argv, environ):
    start = time.perf_counter()
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status = os.waitpid(os.posix_spawn(argv[0], argv, environ, file_actions=silence), 0)
    assert status == 0, argv[:3]
    return time.perf_counter() - start


def race(contestants, rounds, before_each=lambda number: [f"src/k{number}.cu", "-o", f"k{number}.o"]):
    """Median seconds of each. They take turns, and each round compiles another source."""
    times = {name: [] for name in contestants}
    for number in range(rounds + 2):
        for name, (argv, environ) in contestants.items():
            tail = before_each(number)
            is_host = argv[0].endswith("gcc")
            times[name].append(
                once([*argv, *(word.replace(".cu", ".cpp") if is_host else word for word in tail)], environ)
            )
    return {name: statistics.median(samples[2:]) for name, samples in times.items()}


def warm(bench, rounds):
    columns = [(size, polluted) for size in SIZES for polluted in (False, True)]
    ways = bench.ways_in()
    rows = {name: [] for name in ["bare interpreter, ms", *ways]}
    for size, polluted in columns:
        contestants = {"bare": ([str(bench.bare), *bench.arguments(size, polluted)], bench.plain)}
        for name, (words, environ, host) in ways.items():
            contestants[name] = [*words, *bench.arguments(size, polluted, host)], environ
        medians = race(contestants, rounds)
        rows["bare interpreter, ms"].append(f"{medians['bare'] * 1000:.1f}")
        for name in ways:
            rows[name].append(f"{medians[name] / medians['bare']:.2f}x")
    table(["warm", *(size + (", fix" if polluted else "") for size, polluted in columns)], rows)


def first_calls(bench, rounds):
    """With nothing cached, and with the facts cached but these flags not yet seen."""
    rows = {}
    cache = bench.box.home / ".cache/cudashim"
    serial = iter(range(10**6))

    def emptied(number):
        shutil.rmtree(cache, ignore_errors=True)
        return ["k.cu"]

    for name, (words, environ, host) in bench.ways_in().items():
        rows[name] = []
        for prepare in (emptied, lambda number: [f"-U{next(serial)}", "k.cu"]):
            for polluted in (False, True):
                contestant = [*words, *bench.arguments("PyTorch", polluted, host)], environ
                rows[name].append(f"{race({name: contestant}, rounds // 8, prepare)[name] * 1000:.0f}")
    table(["first call, ms", "cold", "cold, fix", "new flags", "new flags, fix"], rows)


def memory(bench):
    def peak(words, environ, host):
        command = [*words, *bench.arguments("PyTorch", True, host), "k.cpp" if host else "k.cu"]
        # Forked from a small shell, as the peak carries over from the parent.
        script = ["sh", "-c", '"$@" >/dev/null; "$@"; true', "sh", *command]
        return int(subprocess.check_output(script, env={**environ, "REPORT_MEMORY": "1"})) / 1024

    bare = peak([bench.bare], bench.plain, False)
    table(["memory", "MB over bare"], {name: [f"{peak(*way) - bare:.1f}"] for name, way in bench.ways_in().items()})


def with_ccache(bench, rounds):
    """Direct hits on the real nvcc."""
    ccache = shutil.which("ccache")
    real = {**bench.plain, "PATH": f"{bench.cuda.root}/bin:/usr/bin:/bin"}
    printed = bench.box.cudashim("run", "--", "env", "-0", env=real).stdout
    hooked = dict(item.split("=", 1) for item in printed.split("\0")[:-1])
    arguments = [*bench.arguments("PyTorch", True), str(bench.box.write("cached.cu"))]
    arguments = [word for word in arguments if "Xcudafe" not in word and "diag_suppress" not in word]
    time.sleep(1)  # ccache distrusts files that are newer than that.
    contestants = {
        "ccache nvcc, no cudashim": ([ccache, "nvcc", *arguments], real),
        "launcher, then ccache": ([hooked["CMAKE_CUDA_COMPILER_LAUNCHER"], ccache, "nvcc", *arguments], hooked),
        "ccache by its full path, then shim": ([ccache, "nvcc", *arguments], hooked),
    }
    medians = race(contestants, rounds // 4, lambda number: [])
    table(["ccache hit", "ms"], {name: [f"{seconds * 1000:.1f}"] for name, seconds in medians.items()})


def against_peers(bench, peers, rounds):
    arguments = bench.arguments("PyTorch", True)
    words, environ, _ = bench.ways_in()["shim"]
    contestants = {
        "bare interpreter": ([str(bench.bare), *arguments], bench.plain),
        "shim": ([*words, *arguments], environ),
    }
    for name, _, command in (peer.partition("=") for peer in peers):
        words = shlex.split(command)
        variables = dict(word.split("=", 1) for word in itertools.takewhile(lambda word: "=" in word, words))
        first, *rest = words[len(variables) :]
        contestants[name] = [shutil.which(first), *rest, *arguments], {**bench.plain, **variables}
    medians = race(contestants, rounds)
    rows = {name: [f"{seconds * 1000:.1f}", f"{seconds / medians['shim']:.2f}x"] for name, seconds in medians.items()}
    table(["peers", "ms", "over the shim"], rows)


def timed_build(argv):
    """Wall and CPU seconds of a command and its descendants, in an empty directory."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, argv
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def whole(command, rounds):
    """Both at once: a machine's speed drifts by more than the 1% that we look for."""
    contestants = {"alone": ["sh", "-c", command], "under run": [CUDASHIM, "run", "--", "sh", "-c", command]}
    with ThreadPoolExecutor() as pool:
        pairs = [list(pool.map(timed_build, contestants.values())) for _ in range(rounds)]
    samples = dict(zip(contestants, zip(*pairs)))
    medians = {name: [statistics.median(column) for column in zip(*rows)] for name, rows in samples.items()}
    rows = {name: [f"{seconds:.2f}" for seconds in row] for name, row in medians.items()}
    rows["ratio"] = [f"{hooked / alone:.3f}x" for alone, hooked in zip(*medians.values())]
    rows["spread alone"] = [f"{max(column) / min(column):.3f}x" for column in zip(*samples["alone"])]
    table(["whole command", "wall, s", "CPU, s"], rows)


def table(headings, rows):
    for cells in [headings, ["---"] * len(headings), *([name, *row] for name, row in rows.items())]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--whole", metavar="COMMAND")
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    if options.whole:
        return whole(options.whole, options.rounds or 5)
    rounds = max(options.rounds or 100, 8)
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root))
        os.chdir(bench.box.work)
        warm(bench, rounds)
        first_calls(bench, rounds)
        memory(bench)
        if shutil.which("ccache"):
            with_ccache(bench, rounds)
        against_peers(bench, options.peer, rounds)


if __name__ == "__main__":
    main()
