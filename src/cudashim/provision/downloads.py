"""What cudashim downloads: toolkits, their math libraries and gcc, each as a conda prefix of its own."""

from __future__ import annotations

import glob
import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, TypeVar, cast

from cudashim.cuda.versions import dotted
from cudashim.provision import store
from cudashim.provision.needs import Release
from cudashim.system.artifacts import data_directory
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine
from cudashim.system.private import make_private_directory, write_atomically

if TYPE_CHECKING:
    from cudashim.provision.channel import Channel

T = TypeVar("T")

_COMPILER = "cuda-nvcc-tools"
# kind of download -> the packages that it must have, and those that not every release or mirror has
_PACKAGES = {
    "cuda": (
        f"{_COMPILER} cuda-nvcc-impl cuda-cudart-dev cuda-cccl",
        "cuda-driver-dev cuda-nvrtc-dev cuda-nvtx-dev cuda-nvml-dev cuda-profiler-api cuda-cuobjdump",
    ),
    "math": ("libcublas-dev libcusolver-dev libcusparse-dev", "libcufft-dev libcurand-dev"),
    "gcc": ("gxx", "binutils"),
}
# conda-forge's gcc sees only a C library of its own. Debian's Python.h, for one, needs the system's directories too.
_SYSTEM_LAST = """
*cpp:
+ -idirafter /usr/local/include -idirafter /usr/include/{triple} -idirafter /usr/include

*link_libgcc:
+ -L/usr/local/lib -L/usr/lib/{triple} -L/usr/lib64

"""


class Downloads:
    def __init__(self, machine: Machine, say: store.Say) -> None:
        self._machine = machine
        self._say = say

    def releases(self) -> list[Release]:
        """Return the CUDA releases on offer, the newest first."""
        return self._offered(_COMPILER, 2)

    def toolkit(self, release: Release) -> str:
        return self._add("cuda", dotted(release), "CUDA")

    def math_libraries(self, release: Release) -> str:
        """Download the math libraries of a release or, as they serve its whole major release, of the nearest."""
        offered = [one for one in self.releases() if one[0] == release[0]]
        nearest = min(offered, key=lambda one: (one > release, abs(one[1] - release[1])), default=release)
        return self._add("math", dotted(nearest), "the math libraries of CUDA")

    def gcc(self, fitting: range) -> str:
        major = next((major for (major,) in self._offered("gxx", 1) if major in fitting), None)
        if major is None:
            raise CudashimError(f"conda-forge has no gcc from {fitting.start} to {fitting.stop - 1}")
        return self._add("gcc", str(major), "gcc")

    def _offered(self, package: str, digits: int) -> list[Release]:
        versions = self._ask("list conda-forge's packages", lambda channel: channel.versions(package))
        numbers = (tuple(map(int, re.findall(r"\d+", version)[:digits])) for version in versions)
        return sorted({number for number in numbers if len(number) == digits}, reverse=True)

    def _add(self, kind: str, version: str, what: str) -> str:
        required, optional = map(str.split, _PACKAGES[kind])
        specs = [f"{'gxx' if kind == 'gcc' else 'cuda-version'} {version}.*", *required]
        title = f"{what} {version}"

        def fill(prefix: str) -> None:
            self._ask(f"download {title}", lambda channel: channel.install(title, specs, optional, prefix, self._say))
            if kind == "gcc":
                _search_the_system_last(prefix)

        return store.add(self._machine, f"{kind}-{version}", fill, self._say)

    def _ask(self, purpose: str, work: Callable[[Channel], T]) -> T:
        """Work in a child. py-rattler's threads go on writing after an error or Ctrl-C, and can crash an exit."""
        index = f"{data_directory(self._machine)}/channel-index"
        make_private_directory(index)
        context = multiprocessing.get_context("fork")
        receiving, sending = context.Pipe(duplex=False)
        child = context.Process(target=_answer, args=(self._machine, index, work, sending))
        child.start()
        try:
            sending.close()
            problem, result = receiving.recv()
        except EOFError:
            child.join()
            problem = f"the downloader ended with status {child.exitcode}"
        finally:
            child.kill()
            child.join()
            receiving.close()
        if problem:
            raise CudashimError(f"could not {purpose}: {problem}")
        return cast("T", result)


def _answer(machine: Machine, index: str, work: Callable[[Channel], object], sending: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # The parent decides, and then kills this process.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        from cudashim.provision.channel import Channel

        sending.send(("", work(Channel(machine, index))))
    except Exception as error:  # py-rattler's errors have no common base.
        # A mirror's URL may hold a password or a token.
        text = re.sub(r"(?<=://)[^/@\s]+@|(?<=/t/)[^/\s]+", "", " ".join(str(error).split()))
        sending.send((text or type(error).__name__, None))


def _end_with_parent() -> None:
    """A child that outlived a killed parent would keep the lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _search_the_system_last(prefix: str) -> None:
    addition = _SYSTEM_LAST.format(triple=f"{os.uname().machine}-linux-gnu").encode()
    for folder in filter(os.path.isdir, glob.glob(f"{glob.escape(prefix)}/lib/gcc/*/[0-9]*")):
        specs = Machine({}, folder).text("specs").rstrip("\n")
        write_atomically(f"{folder}/specs", (os.fsencode(f"{specs}\n") + addition).lstrip(b"\n"))
