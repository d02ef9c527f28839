"""Judging the installed toolkits: whether each can compile at all, and how well it fits."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from cudashim.compilers.probe import ask
from cudashim.compilers.targets import known_architectures
from cudashim.cuda.ambient import DEFAULT_ROOT
from cudashim.cuda.finder import IN_WHEEL, ON_PATH, Installation
from cudashim.cuda.toolkit import Toolkit
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import installed_wheels
from cudashim.provision.needs import Needs, Release, Unmet
from cudashim.system.machine import Machine

# The ways in which a shell chooses a toolkit, the most deliberate first.
_CHOOSING = ("$CUDASHIM_TOOLKIT", "$CUDA_HOME", "$CUDA_PATH", "$CUDACXX", ON_PATH)
# pip resolves these apart from nvcc, so they are easily of another release.
_COMPILER_WHEELS = ("nvidia-nvvm", "nvidia-cuda-crt")


class Candidate(NamedTuple):
    installation: Installation
    toolkit: Toolkit
    unmet: Unmet

    @property
    def release(self) -> Release:
        return self.toolkit.version

    @property
    def standing(self) -> int:
        """Return how deliberately the shell chose this toolkit; 0 if it did not."""
        ways = [way for way in self.installation.found_by if self.installation.named and way in _CHOOSING]
        return len(_CHOOSING) - min(map(_CHOOSING.index, ways), default=len(_CHOOSING))


def judge(machine: Machine, installation: Installation, needs: Needs) -> Candidate | str:
    """Return an installation as a candidate, or the reason why it cannot compile."""
    toolkit = installation.toolkit
    if problem := defect(machine, installation):
        return problem
    assert toolkit
    architectures = known_architectures(machine, toolkit.nvcc) if needs.gpus else []
    return Candidate(installation, toolkit, needs.unmet_by(toolkit.version, architectures))


def preference(machine: Machine, candidate: Candidate, needs: Needs) -> tuple[object, ...]:
    """Return a key that sorts the best toolkit first."""
    ways = candidate.installation.found_by
    return (
        candidate.unmet.rank,
        -candidate.standing,
        needs.distance(candidate.release),
        not any(way.startswith("$") for way in ways),
        "environment" not in ways and IN_WHEEL not in ways,
        machine.identity(candidate.toolkit.root) != machine.identity(DEFAULT_ROOT),
        [-number for number in candidate.release],
    )


def defect(machine: Machine, installation: Installation) -> str:
    """Return why an installation cannot compile; empty if it can."""
    toolkit = installation.toolkit
    if not toolkit or not toolkit.version:
        return "it has no runtime headers"
    if not machine.is_program(toolkit.nvcc):
        return "it has no nvcc"
    release = nvcc_release(machine, toolkit.nvcc)
    if not release:
        return "its nvcc does not run"
    if release != toolkit.version:
        return f"its nvcc is {dotted(release)} and its headers are {dotted(toolkit.version)}"
    for header in ("crt/host_config.h", *["nv/target"] * (release >= (12,))):
        if not any(machine.is_file(f"{folder}/{header}") for folder in toolkit.includes):
            return f"it has no {header}"
    nvidia = os.path.dirname(toolkit.root)
    if os.path.basename(nvidia) == "nvidia":
        for name, version in installed_wheels(machine, os.path.dirname(nvidia)).values():
            if name in _COMPILER_WHEELS and not version.startswith(f"{dotted(release)}."):
                return f"its nvcc is {dotted(release)} and {name} is {version}"
        if not machine.is_program(f"{toolkit.root}/nvvm/bin/cicc"):
            return "it lacks the wheel nvidia-nvvm"
    return ""


def nvcc_release(machine: Machine, nvcc: str) -> Release:
    """Return (major, minor) of an nvcc. Unlike a dry run, this needs no host compiler."""

    def read(inner: Machine) -> Release:
        found = re.search(r"release (\d+)\.(\d+)", ask(inner, [nvcc, "--version"])[1])
        if not found:
            inner.never_cache()
        return tuple(map(int, found.groups())) if found else ()

    return machine.cached(("nvcc release", nvcc), read)
