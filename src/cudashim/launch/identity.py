"""What decides an object besides the command that a compiler cache in front of cudashim sees.

On a hit such a cache never runs us, and it knows a shim only by its size and time.
"""

from __future__ import annotations

from cudashim.launch.compiler_caches import has_our_compiler_check
from cudashim.launch.invocation import resolve
from cudashim.launch.log import fixed_fields
from cudashim.launch.prepare import plan_invocation, remember, templates
from cudashim.store.artifacts import digest, text_file
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import find_compiler, is_shim, names_cudashim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.launch.invocation import Invocation
    from cudashim.launch.recipe import Template
    from cudashim.plan.model import Plan

    # (the text for ccache to hash, the edited command, its sources, the log's fixed fields)
    Answer = tuple[str, Template, Template, str]

# The pragmas cancel out, and unlike a comment they survive preprocessing.
_MARKER = """\
/* A cache that sees __TIME__ runs the preprocessor, and so cudashim, before it looks for a hit. */
#pragma pack(push, cudashim_{0})
#pragma pack(pop, cudashim_{0})
"""


def answer_and_remember(
    question: list[str], compilers: list[str], words: list[str], environ: dict[str, str], cwd: str
) -> Answer:
    """For the compiler check, which ccache runs on each of `compilers` when it is called with `words`."""
    machine = Machine(environ, cwd)
    invocation = resolve(machine, words)
    plan = plan_invocation(machine, invocation)
    facts = _identity(machine, invocation, plan)
    for name in compilers:
        if compiler := find_compiler(machine, name):
            facts += [_fingerprint(machine, compiler.path), is_shim(machine, name)]
    if plan.command:  # ccache overlooks nvcc's variables and some spellings of its options files.
        facts += [word.text for word in plan.command.words if word.origin]
    template, general = templates(question, invocation, plan)
    chain = [*compilers, *machine.getenv("CCACHE_PREFIX").split()]
    reaches_us = any(names_cudashim(word) or is_shim(machine, word) for word in chain)
    sources = plan.sources if reaches_us else []  # Otherwise `run` must not count it as fixed.
    answer = ascii(facts), template(plan.argv), template(sources), fixed_fields(invocation, plan)
    remember(machine, question, general, answer)
    return answer


def with_identity(machine: Machine, cache: str, invocation: Invocation, plan: Plan) -> list[str]:
    """The argv for a cache's own run of the preprocessor, whose output it hashes and then discards."""
    if not (plan.command and plan.sources) or (cache == "ccache" and has_our_compiler_check(machine)):
        return plan.argv
    marker = text_file(machine, "identity.h", _MARKER.format(digest(_identity(machine, invocation, plan))))
    # Last, since a precompiled header has to be the first.
    end = len(plan.argv) - len(plan.command.argv[plan.command.end :])
    return [*plan.argv[:end], "-include", marker, *plan.argv[end:]]


def _identity(machine: Machine, invocation: Invocation, plan: Plan) -> list[object]:
    parts: list[object] = [_fingerprint(machine, invocation.compiler), [fix.as_json() for fix in plan.fixes]]
    if toolchain := plan.toolchain:  # The programs may be scripts that run something else.
        parts += [toolchain.host.version, toolchain.nvcc and toolchain.nvcc.version]
    return parts


def _fingerprint(machine: Machine, program: str) -> str:
    """By contents, so that machines which share a cache agree."""

    def compute(inner: Machine) -> str:
        import hashlib

        return hashlib.sha256(inner.read(program)).hexdigest()

    return machine.cached(("fingerprint", machine.absolute(program)), compute)
