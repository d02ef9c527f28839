"""Times `explain`, `doctor`, `run`, `compdb` and `audit`: python tests/benchmarks/diagnosis.py [SCALE [NAME...]]

SCALE multiplies the 10,000 commands and objects. The depfiles take 1 GB of disk for each 10,000 objects.
"""

import json
import os
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import CUDASHIM, RUN, Sandbox, stray, toolkit

HEADERS_PER_OBJECT = 1000
SOURCES_PER_DIRECTORY = 20
DIRECTORIES_PER_TARGET = 10


def measure(box, title, *arguments, status=0, runs=3, before=lambda: None):
    """The median of some runs, after one that warms the caches."""
    samples = []
    for _ in range(runs + 1):
        before()
        start = time.perf_counter()
        # Started by `time`, since a child's peak memory counts that of the process it was forked from.
        command = ["/usr/bin/time", "-o", box.root / "usage", "-qf", "%U %S %M", CUDASHIM, *arguments]
        done = subprocess.run(list(map(str, command)), env=box.environ, cwd=box.work, capture_output=True)
        assert done.returncode == status, done.stderr
        user, system, kilobytes = map(float, (box.root / "usage").read_text().split())
        samples.append((time.perf_counter() - start, user + system, kilobytes / 1024))
    wall, cpu, megabytes = map(statistics.median, zip(*samples[1:]))
    print(f"{title:<44} {wall:6.2f} s wall {cpu:6.2f} s CPU {megabytes:6.0f} MB", flush=True)


def failed_builds(box, count):
    """Time all that follows the last compile that works: the failing one, and under `run` the diagnosis."""
    box.write("Makefile", "%.o:\n\t@gcc -c empty.c -o $@ -wrapper true; : > $@\n")
    box.write("empty.c")
    box.write("missing.cu", "#include <cusparse.h>\n")
    box.write("own.cu", "int f() { return undeclared; }\n")
    box.write("slow.cu", "#include <regex>\n#include <cub/block/block_reduce.cuh>\nint f() { return undeclared; }\n")
    # The compiles that work are real calls of gcc, whose steps the wrapper passes over.
    many = f"rm -f objects/*; seq -f objects/%g.o {count} | xargs make -s -j2"
    (box.work / "objects").mkdir()

    def ending(prefix, before, source):
        """The wall and CPU time after `before`. The shell notes how much CPU it, and `run` above it, had used."""
        processes = "/proc/$$/stat" + " /proc/$PPID/stat" * bool(prefix)
        script = f"{before}; cat {processes} > used; date +%s.%N > last; nvcc -c {source}"
        start = sum(os.times()[2:4])
        assert box.run(*prefix, "sh", "-c", script, check=False).returncode
        wall = time.time() - float((box.work / "last").read_text())
        ticks = sum(
            int(field) for line in (box.work / "used").read_text().splitlines() for field in line.split()[13:17]
        )
        return wall, sum(os.times()[2:4]) - start - ticks / os.sysconf("SC_CLK_TCK")

    for source in ("missing.cu", "own.cu", "slow.cu"):
        alone = min(ending([], "true", source) for _ in range(3))
        ending(RUN, "true", source)
        wall, cpu = (under - plain for under, plain in zip(ending(RUN, many, source), alone))
        print(f"{f'run, {count:,} compiles, then {source}':<44} {wall:6.2f} s wall {cpu:6.2f} s CPU added", flush=True)


def pytorch_command(box, env, number):
    """About 250 words and 8 KB. One directory in five is compiled by nvcc."""
    cuda = toolkit("13.0")
    directory = number // SOURCES_PER_DIRECTORY
    target = directory // DIRECTORIES_PER_TARGET
    device = directory % 5 == 0
    source = box.work / f"aten/src/part{directory}/kernel{number}.{'cu' if device else 'cpp'}"
    words = [cuda.nvcc, "-forward-unknown-to-host-compiler"] if device else ["/usr/bin/g++"]
    words += [f"-Dtarget{target}_EXPORTS", '-DVERSION=\\"2.1\\"', *(f"-DUSE_FEATURE_{n}=1" for n in range(50))]
    words += [f"-I{box.work}/third_party/library{n}/include" for n in range(60)] + [f"-I{box.work}/generated{target}"]
    words += [word for n in range(20) for word in ("-isystem", f"{box.work}/third_party/library{n + 60}/include")]
    words += ["-isystem", env, "-isystem", cuda.include, "-O3", "-std=c++17", *(f"-Wno-warning-{n}" for n in range(80))]
    words += ["-o", f"CMakeFiles/target{target}.dir/kernel{number}.o", "-c", source]
    return {"directory": str(box.work), "command": " ".join(map(str, words)), "file": str(source)}


def header_lists(box, env, count):
    """Each object has other project headers, and about 400 CUDA headers. One in a hundred has stray ones."""
    cuda = toolkit("13.0")
    runtime = ["/usr/include/stdc-predef.h", *map(str, sorted(cuda.include.glob("*.h")))]
    own, old = ([str(path) for path in sorted((root / "thrust").rglob("*.h"))[:300]] for root in (cuda.cccl, env))
    project = [f"{box.work}/aten/src/ATen/ops/operator_{number}.h" for number in range(20_000)]
    for number in range(count):
        headers = runtime + (own if number % 100 else old)
        start = number * 37 % (len(project) - HEADERS_PER_OBJECT)
        source = f"{box.work}/src/part{number // SOURCES_PER_DIRECTORY}/k{number}.cu"
        yield (
            f"objects/{number // 1000}/k{number}.o",
            [source, *headers, *project[start:][: HEADERS_PER_OBJECT - len(headers)]],
        )


def write_ninja_log(build, lists):
    numbers = {}
    with open(build / ".ninja_deps", "wb") as log:
        log.write(b"# ninjadeps\n" + struct.pack("=I", 4))
        for output, inputs in lists:
            put(build / output, "")
            for path in (path for path in (output, *inputs) if path not in numbers):
                name = path.encode() + b"\0" * (-len(path) % 4)
                log.write(struct.pack("=I", len(name) + 4) + name + struct.pack("=i", ~len(numbers)))
                numbers[path] = len(numbers)
            words = [numbers[output], 0, 0, *map(numbers.__getitem__, inputs)]
            log.write(struct.pack(f"={len(words) + 1}I", 1 << 31 | 4 * len(words), *words))


def write_depfiles(build, lists):
    for output, inputs in lists:
        put(build / output, "")
        put(build / f"{output}.d", f"{output}: " + " \\\n ".join(inputs) + "\n")


def put(path, text):
    os.makedirs(path.parent, exist_ok=True)
    path.write_text(text)


def main(scale="1", *names):
    count = int(10_000 * float(scale))
    names = names or ("explain", "doctor", "failure", "compdb", "ninja", "depfiles")
    with tempfile.TemporaryDirectory() as scratch:
        box = Sandbox(Path(scratch))
        env = box.conda_env(stray("QUIET"))
        box.environ["CONDA_PREFIX"] = str(env.parent)
        box.prepend_path(toolkit("13.0").nvcc.parent)
        for number in range(80):
            box.write(f"third_party/library{number}/include/library{number}/api.h")
        if "explain" in names:
            words = pytorch_command(box, env, 0)["command"].split()
            measure(box, f"explain, {len(words)} words", "explain", "--", *words, runs=9)
        if "doctor" in names:
            measure(box, "doctor", "doctor", status=1, runs=9)
            measure(box, "doctor, cold cache", "doctor", status=1, before=lambda: shutil.rmtree(box.home / ".cache"))
        if "failure" in names:
            failed_builds(box, count)
        if "compdb" in names:
            database = box.write("db.json", json.dumps([pytorch_command(box, env, n) for n in range(count)], indent=2))
            title = f"compdb, {count:,} commands, {database.stat().st_size / 1e6:.0f} MB"
            measure(box, title, "compdb", database, "-o", "out.json", runs=3 if count <= 10_000 else 1)
        for name, write in (("ninja", write_ninja_log), ("depfiles", write_depfiles)):
            if name in names:
                build = box.work / name
                build.mkdir()
                write(build, header_lists(box, env, count))
                measure(
                    box, f"audit, {count:,} objects, {name}", "audit", build, status=1, runs=3 if count <= 10_000 else 1
                )
                shutil.rmtree(build)


if __name__ == "__main__":
    main(*sys.argv[1:])
