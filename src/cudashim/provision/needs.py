"""What a build on this machine needs of a toolkit."""

from __future__ import annotations

import os
from typing import NamedTuple

from cudashim.cuda.gpus import driver_release, gpus
from cudashim.cuda.pytorch import Torch, find_torch
from cudashim.cuda.versions import dotted
from cudashim.provision.gpu_lists import numbers_in
from cudashim.provision.interpreter import Interpreter, interpreter_for
from cudashim.system.machine import Machine

Release = tuple[int, ...]

# What a toolkit compiles for has to be known before it is downloaded. One that is installed is asked instead.
# architecture -> the first release that has it, and the first that no longer does
_SPANS = {
    **dict.fromkeys([35, 37], ((11, 0), (12, 0))),
    **dict.fromkeys([50, 52, 53, 60, 61, 62, 70, 72], ((11, 0), (13, 0))),
    **dict.fromkeys([75, 80, 86, 87, 89, 90], ((11, 8), (99, 0))),
    **dict.fromkeys([100, 120], ((12, 8), (99, 0))),
    101: ((12, 8), (13, 0)),
    **dict.fromkeys([103, 121], ((12, 9), (99, 0))),
    **dict.fromkeys([88, 110], ((13, 0), (99, 0))),
    107: ((13, 4), (99, 0)),
}
_UNKNOWN_SPAN = (13, 6), (99, 0)
_MAJORS_ON_OFFER = range(12, 20)


class Unmet(NamedTuple):
    """Why a toolkit does not meet each need, the most important first; empty where it does."""

    torch: str
    gpus: str
    driver: str

    @property
    def rank(self) -> tuple[bool, ...]:
        return tuple(map(bool, self))

    @property
    def reason(self) -> str:
        return next(filter(None, self), "")


class Needs(NamedTuple):
    python: Interpreter | None
    # None also for a PyTorch without CUDA.
    torch: Torch | None
    gpus: list[int]
    driver: Release

    def unmet_by(self, release: Release, architectures: list[int]) -> Unmet:
        torch, driver = self.torch, self.driver
        other_torch = f"PyTorch {torch.version} needs CUDA {torch.cuda[0]}" if torch else ""
        unknown = [f"sm_{gpu}" for gpu in self.gpus if gpu not in architectures]
        return Unmet(
            other_torch if torch and torch.cuda[0] != release[0] else "",
            f"it cannot compile for {', '.join(unknown)}" if unknown else "",
            f"the driver runs nothing newer than CUDA {driver[0]}" if driver and release[0] > driver[0] else "",
        )

    def expected_of(self, release: Release) -> Unmet:
        """Return what a release that is not installed would leave unmet."""
        spans = {gpu: _SPANS.get(gpu, _UNKNOWN_SPAN) for gpu in self.gpus}
        return self.unmet_by(release, [gpu for gpu, (first, gone) in spans.items() if first <= release < gone])

    def could_be_better_met(self, within: Release, unmet: Unmet) -> bool:
        """Tell, without the network, whether a release that starts with `within` might leave less unmet."""
        releases = [(major, minor) for major in _MAJORS_ON_OFFER for minor in range(10)]
        return any(self.expected_of(one).rank < unmet.rank for one in releases if one[: len(within)] == within)

    def distance(self, release: Release) -> tuple[int, ...]:
        """Order the releases that meet the same needs: nearest to PyTorch's, then those whose PTX the driver reads."""
        gap = release[1] - self.torch.cuda[1] if self.torch else 0
        # A newer toolkit may call functions that PyTorch's runtime library lacks.
        return gap > 0, abs(gap), bool(self.driver) and release > self.driver

    def met_by(self, unmet: Unmet) -> list[str]:
        """Return the needs that a toolkit meets, in words."""
        words = [
            f"PyTorch {self.torch.version}" if self.torch else "",
            ", ".join(f"sm_{gpu}" for gpu in self.gpus),
            f"a CUDA {dotted(self.driver)} driver" if self.driver else "",
        ]
        return [need for need, problem in zip(words, unmet) if need and not problem]


def needs_of(machine: Machine, command: list[str], architectures: list[str]) -> Needs:
    """Return the needs of a build command. The GPUs that `--arch` names take the place of this machine's."""
    python = interpreter_for(machine, command)
    torch = find_torch(machine, python.sites if python else None)
    torch = torch if torch and torch.cuda else None
    wanted = numbers_in(" ".join(architectures)) or gpus(machine)
    if torch and not architectures:
        # Of that list only the newest counts, as those that a toolkit has dropped are taken out of each call.
        wanted = sorted({*wanted, *numbers_in(machine.getenv("TORCH_CUDA_ARCH_LIST"))[-1:]})
    return Needs(python, torch, wanted, driver_release(machine))


def as_the_build_sees(machine: Machine, python: Interpreter | None) -> Machine:
    """Return a Machine on which the environment of the build's Python is searched, even if it is not active."""
    if not python:
        return machine
    prefixes = os.pathsep.join(filter(None, [python.prefix, machine.getenv("CMAKE_PREFIX_PATH")]))
    return machine.having(PYTHONPATH=os.pathsep.join(python.sites), CMAKE_PREFIX_PATH=prefixes)
