"""What cudashim adds to one call, as ratios from one run.

    python tests/benchmarks/overhead.py [--peer NAME=COMMAND]... [--rounds N] [--only PART]...

The compiler is a stand-in that exits at once and passes probes on to the real one. A small program starts each
contestant, as a build's shell would, so the exec hook's loading counts. A peer's COMMAND, which may start with
NAME=VALUE words, takes the place of `nvcc` and finds the stand-in on PATH.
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
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from support import CUDASHIM, RUN, Sandbox, part, program, stray, toolkit

STAND_IN = r"""
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) { return getenv("LC_ALL") ? execv(argv[0] = REAL, argv) : 0; } /* Probes set it. */
"""
CALLER = "#include <unistd.h>\nint main(int argc, char **argv) { return execv(argv[1], argv + 1); }\n"
BARE = "import posix, sys\nposix.execv({!r}, sys.argv)\n"
# Include directories in each command. With their other options these have about 10, 130 and 1300 arguments.
SIZES = {"small": 2, "PyTorch": 47, "10x": 470, "file": 47}


class Bench:
    def __init__(self, root):
        self.box = box = Sandbox(root)
        self.cuda = toolkit("13.0")
        self.nvcc = self.stand_in("bin/nvcc", self.cuda.nvcc)
        self.gcc = self.stand_in("bin/g++", "/usr/bin/g++")
        self.clang = self.stand_in("bin/clang++", program("clang++-22"))
        box.run("gcc", "-O2", box.write("caller.c", CALLER), "-o", "caller")
        box.prepend_path(box.work / "bin")
        self.bare = str(box.write("bare", f"#!{sys.executable} -IS\n" + BARE.format(self.nvcc), executable=True))
        self.environments = {False: box.conda_env(name="clean"), True: box.conda_env(stray("QUIET"), name="polluted")}
        for number, include in itertools.product(range(300), self.environments.values()):
            (include / f"library{number}.h").touch()
        self.plain = box.environ
        self.shims = box.shims()
        self.on_path = {**self.plain, "PATH": f"{self.shims}:{self.plain['PATH']}"}
        # A build that only waits, so that its `run` answers our calls.
        waiting = [*RUN, "sh", "-c", "env -0; echo; exec cat"]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.run = subprocess.Popen(waiting, env=self.plain, cwd=box.work, text=True, **streams)
        self.under_run = dict(item.split("=", 1) for item in self.run.stdout.readline().split("\0")[:-1])
        self.under_env = {name: value for name, value in self.under_run.items() if name != "CUDASHIM_RUN"}

    def stand_in(self, name, real):
        path = self.box.write(name)
        self.box.run("gcc", "-O2", f'-DREAL="{real}"', self.box.write("stand-in.c", STAND_IN), "-o", path)
        return str(path)

    def arguments(self, size, polluted=True, host=False):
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
        return [*others, *includes, "-O3", "-c", *(["src/k{}.cpp"] if host else ["src/k{}.cu"]), "-o", "k{}.o"]

    def contestants(self, compiler, arguments):
        """name -> (argv, environment), where {} in a word stands for the number of the round."""
        return {
            "alone": ([compiler, *arguments], self.plain),
            "bare Python": ([self.bare, *arguments], self.plain),
            "run": ([compiler, *arguments], self.under_run),
            "env": ([compiler, *arguments], self.under_env),
            "shim": ([f"{self.shims}/{os.path.basename(compiler)}", *arguments], self.on_path),
            "cudashim nvcc": ([CUDASHIM, compiler, *arguments], self.plain),
        }


def start(argv, environ, number):
    words = ["./caller", *(word.replace("{}", str(number)) for word in argv)]
    return lambda: os.posix_spawn(words[0], words, environ)


def seconds_for(starts, at_once=1):
    began = time.perf_counter()
    running = []
    for one in starts:
        if len(running) == at_once:
            assert os.waitpid(running.pop(0), 0)[1] == 0
        running.append(one())
    assert all(os.waitpid(pid, 0)[1] == 0 for pid in running)
    return time.perf_counter() - began


def race(contestants, rounds, before_each=lambda: None):
    """Median milliseconds of each. They take turns, and each round compiles another source."""
    times = {name: [] for name in contestants}
    for number, (name, contestant) in enumerate([*contestants.items()] * (rounds + 2)):
        before_each()
        times[name].append(1000 * seconds_for([start(*contestant, number)]))
    return {name: statistics.median(samples[2:]) for name, samples in times.items()}


def comparison(title, cases, rounds, **options):
    rows = {}
    for case, contestants in cases.items():
        ms = race(contestants, rounds, **options)
        ratios = [f"{ms[way] / ms['bare Python']:.2f}x" for way in ("env", "shim", "cudashim nvcc")]
        rows[case] = [f"{ms['run'] - ms['alone']:.2f} ms", f"{ms['bare Python']:.1f} ms", *ratios]
    table([title, "run adds", "bare Python", "env", "shim", "cudashim nvcc"], rows)


def kinds_of_call(bench, size):
    box, cuda, host = bench.box, bench.cuda, bench.arguments(size, host=True)
    device = bench.arguments(size)
    objects = [str(box.write(f"objects/o{number}.o")) for number in range(SIZES[size] * 3)]
    stale = box.write(bench.environments[True].parent / "lib/libcudart.so.11.0")
    box.write(stale.with_suffix("")).unlink()
    stale.with_suffix("").symlink_to(stale.name)
    link = [*objects, "-o", "program", "-lcudart", f"-L{cuda.lib}"]
    as_cuda = ["-w", f"--cuda-path={cuda.root}", "--offload-arch=sm_90", "-x", "cuda"]
    old = bench.stand_in("old/nvcc", toolkit("12.1").nvcc)
    old_flags = [word.replace(str(cuda.include), str(toolkit("12.1").include)) for word in device]
    calls = {
        "nvcc, nothing to fix": (bench.nvcc, bench.arguments(size, polluted=False)),
        "nvcc": (bench.nvcc, device),
        "g++": (bench.gcc, host),
        "clang++ on CUDA": (bench.clang, [*as_cuda, *host]),
        "link": (bench.gcc, link),
        "link, another cudart first": (bench.gcc, [f"-L{stale.parent}", *link]),
        "dropped architecture": (bench.nvcc, ["-gencode=arch=compute_60,code=sm_60", "-arch=sm_90", *device]),
        "newer glibc": (bench.nvcc, ["-Xcompiler", f"--sysroot={part('glibc-2.43')}", *device]),
        "refused host compiler": (old, ["-ccbin", str(part("conda-gcc-16") / "bin/g++"), *old_flags]),
    }
    cases = {name: bench.contestants(*call) for name, call in calls.items()}
    shim, environ = cases["refused host compiler"]["shim"]
    cases["refused host compiler"]["shim"] = shim, {**environ, "PATH": f"{os.path.dirname(old)}:{environ['PATH']}"}
    return cases


def warm(bench, options):
    comparison("Warm, 130 arguments", kinds_of_call(bench, "PyTorch"), options.rounds)
    for size in ("small", "10x"):
        comparison(f"Warm, {size}", kinds_of_call(bench, size), options.rounds // 4)
    cases = {"response file": bench.contestants(bench.nvcc, bench.arguments("file"))}
    # Where a stray CCCL loses, the source and the project's headers are skimmed. These are PyTorch's.
    headers = bench.box.work / "pytorch"
    headers.symlink_to(next(part("torch-2.14.1").glob("**/torch/include")))
    for number, header in enumerate(["cstdio", "c10/util/Exception.h", "ATen/core/Tensor.h", "ATen/ATen.h"]):
        source = bench.box.write(f"src/real{number}.cu", f"#include <{header}>\n")
        words = [str(source) if word.endswith(".cu") else word for word in bench.arguments("PyTorch")]
        cases[f"a source with <{header}>"] = bench.contestants(bench.nvcc, [f"-I{headers}", *words])
    comparison("Warm", cases, options.rounds)


def first(bench, options):
    """With the compilers' facts cached but these flags not yet seen, and with nothing cached."""
    cases = kinds_of_call(bench, "PyTorch")
    new = {
        case: {way: ([*argv, "-UNEW_{}"], environ) for way, (argv, environ) in contestants.items()}
        for case, contestants in cases.items()
    }
    comparison("New flags", new, options.rounds // 5)
    cache = bench.box.home / ".cache/cudashim"
    comparison("Nothing cached", {"nvcc": new["nvcc"]}, 5, before_each=lambda: shutil.rmtree(cache, ignore_errors=True))


def crowd(bench, options):
    contestants = bench.contestants(bench.nvcc, bench.arguments("PyTorch"))
    race(contestants, 1)
    rows = {
        name: [f"{seconds_for([start(*contestants[name], number) for number in range(1000)], at_once=64):.2f}"]
        for name in ("alone", "run", "bare Python", "env")
    }
    table(["64 callers at once", "ms a call"], rows)


def peers(bench, options):
    arguments = bench.arguments("PyTorch")
    contestants = bench.contestants(bench.nvcc, arguments)
    for name, _, command in (peer.partition("=") for peer in options.peer):
        words = shlex.split(command)
        variables = dict(word.split("=", 1) for word in itertools.takewhile(lambda word: "=" in word, words))
        wrapper, *rest = words[len(variables) :]
        contestants[name] = [shutil.which(wrapper), *rest, *arguments], {**bench.plain, **variables}
    ms = race(contestants, options.rounds * 3)
    added = {name: value - ms["alone"] for name, value in ms.items() if name != "alone"}
    rows = {name: [f"{value:.2f}", f"{value / added['run']:.1f}x"] for name, value in added.items()}
    table(["Wrapper", "ms added", "over run"], rows)


def resident(bench, options):
    """How long `run` takes around a command that does nothing, and its memory as a build goes on."""
    rows = {"start and end": [f"{race({'run': ([*RUN, 'true'], bench.plain)}, 10)['run']:.0f} ms"]}
    call = bench.contestants(bench.nvcc, bench.arguments("PyTorch"))["run"]
    for done, goal in [(0, 1000), (1000, 10_000), (10_000, 50_000)]:
        seconds_for((start(*call, number) for number in range(done, goal)), at_once=2)
        rows[f"after {goal} compiles"] = [f"{psutil.Process(bench.run.pid).memory_info().rss / 1e6:.1f} MB"]
    table(["run", ""], rows)


def table(headings, rows):
    for cells in [headings, ["---"] * len(headings), *([name, *row] for name, row in rows.items())]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def main():
    parts = {function.__name__: function for function in (peers, warm, first, crowd, resident)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root))
        os.chdir(bench.box.work)
        with bench.run:
            for name in options.only or parts:
                parts[name](bench, options)
            bench.run.terminate()


if __name__ == "__main__":
    main()
