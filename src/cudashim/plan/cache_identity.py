"""The pass that tells a compiler cache what it cannot see, when it runs ahead of our edits."""

from __future__ import annotations

import os

from cudashim.compilers.names import CACHES
from cudashim.plan.draft import Splice
from cudashim.plan.model import fix
from cudashim.system.artifacts import digest
from cudashim.system.views import describe
from cudashim.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.system.machine import Machine

RULE = "cache-identity"
# The pragmas cancel out, and unlike a comment they survive preprocessing.
_MARKER = """\
/* A cache that sees __TIME__ runs the preprocessor, and so cudashim, before it looks for a hit. */
#pragma pack(push, cudashim_{0})
#pragma pack(pop, cudashim_{0})
"""
# With the policy, these decide the edits to a command that a cache has hashed.
_DECIDING = ("CUDASHIM_ARCH", "CUDASHIM_DRY_RUN", "CUDASHIM_TOOLKIT", "CUDA_HOME", "CUDA_PATH")


def run(draft: Draft) -> None:
    """Add our edits and the real compiler to the preprocessor output that a cache in front of a shim hashes.

    Such a cache knows the shim only by its size and time, and on a hit never runs the compile.
    """
    toolchain = draft.search.toolchain
    # The programs may be scripts that run something else, so their versions count too.
    facts = (
        _fingerprint(draft.machine, draft.compiler),
        toolchain.host.version,
        toolchain.nvcc and toolchain.nvcc.version,
    )
    marker = _MARKER.format(digest((facts, draft.fixes)))
    draft.views.append(view := describe(draft.machine, "", {}, {"identity.h": marker}))
    splice = Splice()
    # Last, since a precompiled header has to be the first.
    splice.insert(draft.command.end, ["-include", f"{view['path']}/identity.h"])
    draft.edit(splice, fix(RULE, "cache", detail=f"tells {draft.caller} of the real compiler"), search_again=False)


def keep_apart(draft: Draft) -> None:
    """Have a cache in front of a wrapper, such as mpicxx, hash our policy: the hook edits the call beneath both."""
    machine = draft.machine
    cache = os.path.basename(machine.real(draft.call.program))
    if cache not in CACHES or draft.call.compiler == draft.call.program or not machine.getenv("CUDASHIM_HOOK"):
        return
    rules = [{**rule, "file": ""} for rule in draft.policy.data["rules"].values()]
    text = digest((VERSION, rules, draft.policy.groups, list(map(machine.getenv, _DECIDING))))
    draft.views.append(view := describe(machine, "", {}, {"policy": text}))
    variable = f"{cache.upper()}_EXTRAFILES"
    files = [*filter(None, _extra_files(machine, draft.call.program, variable).split(":")), f"{view['path']}/policy"]
    draft.variables[variable] = ":".join(dict.fromkeys(files))
    draft.fixes.append(fix(RULE, "cache", detail=f"{variable} has {cache} hash the policy"))


def _extra_files(machine: Machine, cache: str, variable: str) -> str:
    """Return the user's own setting, which for ccache may stand in any of its config files."""

    def ask_ccache(inner: Machine) -> str:
        from cudashim.compilers.probe import ask

        status, output = ask(inner, [cache, "--get-config", "extra_files_to_hash"])
        return "" if status else output.strip()

    given = machine.getenv(variable)
    return given if given or variable.startswith("S") else machine.cached(("extra files", cache), ask_ccache)


def _fingerprint(machine: Machine, program: str) -> str:
    """Identify a program by its contents, so that machines which share a cache agree."""

    def compute(inner: Machine) -> str:
        import hashlib

        return hashlib.sha256(inner.read(program)).hexdigest()

    return machine.cached(("fingerprint", machine.absolute(program)), compute)
