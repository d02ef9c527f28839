"""How long a block sort and reduce takes to bundle, and to compile beside NVRTC with -I.

Usage: python tests/benchmarks/bundle.py [TOOLKIT_ROOT...]     (default: the testbed's three)
"""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent.parent
sys.path.insert(0, str(TESTS))

import testbed  # noqa: E402
from cudashim.nvrtc.compiler import Nvrtc  # noqa: E402
from cudashim.nvrtc.installation import find_installation  # noqa: E402
from cudashim.system.machine import Machine  # noqa: E402

BUNDLE = [str(Path(sysconfig.get_path("scripts")) / "cudashim"), "bundle"]
ROUNDS = 7
ARCHITECTURE = "sm_90"
WHOLE_CUB = (TESTS / "nvrtc/sort.cu").read_text()
TWO_HEADERS = "<cub/block/block_radix_sort.cuh>\n#include <cub/block/block_reduce.cuh>"
SOURCES = {"cub.cuh": WHOLE_CUB, "two headers": WHOLE_CUB.replace("<cub/cub.cuh>", TWO_HEADERS)}


def timed(function, *arguments, **options):
    start = sum(os.times()[:4])
    result = function(*arguments, **options)
    return sum(os.times()[:4]) - start, result


def compile_time(nvrtc, source, options):
    seconds, compilation = timed(nvrtc.compile, source, [f"-arch={ARCHITECTURE}", *options])
    assert compilation.succeeded, compilation.log
    return seconds


def measure(root, source):
    nvrtc = Nvrtc(find_installation(Machine({}, str(Path.cwd())), root).nvrtc())
    command = [*BUNDLE, "--toolkit", root]
    includes = subprocess.check_output([*command, "--print-options"], text=True).splitlines()
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as file:
        print(source, file=file, flush=True)
        bundling, bundle = timed(subprocess.check_output, [*command, file.name, "-o-"], text=True)
    # Interleaved, so that a busy moment slows both.
    pairs = [(compile_time(nvrtc, bundle, []), compile_time(nvrtc, source, includes)) for _ in range(ROUNDS)]
    bundled, searched = map(statistics.median, zip(*pairs))
    return "{}.{}".format(*nvrtc.version), bundling, len(bundle) / 1e6, bundled, searched, bundled / searched


if __name__ == "__main__":
    print("includes     NVRTC  bundling     size  compile  with -I  ratio")
    for root in sys.argv[1:] or [str(testbed.HOME / f"cuda-{release}") for release in ("12.1", "12.9", "13.0")]:
        for name, source in SOURCES.items():
            print("{:12} {:5} {:7.1f} s {:5.1f} MB {:6.2f} s {:6.2f} s {:6.2f}".format(name, *measure(root, source)))
