"""A host compiler that is too old for the project."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.compilers.facts import host_facts
from cudashim.cuda.hosts import newest_accepted
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.installers import conda_install
from cudashim.diagnosis.switching import switching_to, usable_compilers

if TYPE_CHECKING:
    from cudashim.diagnosis.checks.compile import Compile

KIND = "compiler-too-old"


def too_old(compile: Compile, summary: str) -> Finding:
    """Return a finding whose remedy is the newest compiler of the same family that the toolkit accepts."""
    machine, toolkit = compile.machine, compile.draft.toolkit
    own = host_facts(machine, compile.host_compiler, "c++", [])
    for path, facts in usable_compilers(machine, toolkit):
        if facts.driver is own.driver and facts.version[:1] > own.version[:1]:
            return Finding(KIND, summary, "Use a newer one that is installed:", switching_to(machine, path))
    limit = newest_accepted(machine, toolkit).get("gcc") if toolkit else None
    prefix = machine.getenv("CONDA_PREFIX")
    if not prefix or (limit and own.version[:1] >= (limit,)):
        accepted = f" This toolkit accepts gcc up to {limit}." if limit else ""
        return Finding(KIND, summary, f"Install a newer one, and name it in CC, CXX and CUDAHOSTCXX.{accepted}", [])
    installing = conda_install(machine, prefix, [f"gxx={limit}" if limit else "gxx"])
    return Finding(KIND, summary, "Install a newer one:", [*installing, *switching_to(machine, f"{prefix}/bin/g++")])
