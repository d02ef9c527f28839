"""From a call to a plan, by one pass after another. Planning writes nothing but the cache."""

from __future__ import annotations

from cudashim.compilers.lookup import path_for_compilers
from cudashim.compilers.words import UnparsableError
from cudashim.cuda.names import CCCL, is_cuda_library, library_name
from cudashim.plan.draft import Draft
from cudashim.system.errors import CudashimError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.compilers.command import Command
    from cudashim.plan.call import Call
    from cudashim.plan.model import Reason
    from cudashim.system.machine import Machine

# Each pass is a module with `run(draft)`. It is imported only for the commands that its test lets through.
PASSES: dict[str, Callable[[Draft, Command], object]] = {
    "host_compiler": lambda draft, command: command.driver.has_host_compiler or command.driver.borrows_gcc,
    "architectures": lambda draft, command: command.cuda_sources or command.architecture_options,
    "system_headers": lambda draft, command: command.sources and draft.search.classifier.foreign,
    "libraries.linking": lambda draft, command: command.links and _has_to_do_with_cuda(draft, command),
    "headers.ordering": lambda draft, command: command.sources,
    "cache_identity": lambda draft, command: command.sources and draft.caller,
    "nvcc_checks": lambda draft, command: command.sources and command.driver.has_host_compiler,
}
# How often one compile may pass through cudashim before we call it a loop.
_MAX_DEPTH = 10
_BUILD_TOOLS = (
    "bazel",
    "cmake",
    "configure",
    "gmake",
    "make",
    "meson",
    "ninja",
    "pip",
    "pip3",
    "python",
    "python3",
    "scons",
    "uv",
)


def plan_call(machine: Machine, call: Call, caller: str = "") -> Draft:
    """Return the finished draft: `plan()` gives its plan, and the rest of it says why."""
    depth = len(machine.getenv("CUDASHIM_PLANNED"))
    if depth > _MAX_DEPTH:
        raise CudashimError(f"{call.compiler} keeps calling cudashim; have it name the real compiler's full path")
    if depth:
        draft = _standing_aside(machine, call, "planned", "it runs beneath a compile that was planned")
    elif machine.switched_on("CUDASHIM_DISABLE"):
        draft = _standing_aside(machine, call, "disabled", "CUDASHIM_DISABLE is set")
    elif call.driver is None:
        draft = _for_unknown_program(machine, call)
    else:
        try:
            draft = _through_the_passes(Draft(machine, call, caller))
            if not CCCL.isdisjoint(draft.rivals):
                draft = _on_one_cccl(draft)
        except UnparsableError as error:
            draft = _standing_aside(machine, call, "unparsable", f"cannot parse the command: {error}")
            draft.exact = True
        draft = _unedited(draft) if machine.getenv("CUDASHIM_DRY_RUN") else draft
    # These keep the exec hook from handing us the same program again, and for a compiler also its children.
    if call.driver or depth:
        draft.variables["CUDASHIM_PLANNED"] = "1" * (depth + 1)
    elif machine.getenv("CUDASHIM_HOOK"):
        draft.variables["CUDASHIM_SEEN"] = machine.absolute(call.program)
    # Beneath a compiler, a shim would start Python only to find nothing left to do.
    if call.driver and (path := path_for_compilers(machine)) != machine.getenv("PATH"):
        draft.variables["PATH"] = path or None
    return draft


def _standing_aside(machine: Machine, call: Call, reason: Reason, words: str) -> Draft:
    draft = Draft(machine, call)
    draft.aside = reason, words
    return draft


def _for_unknown_program(machine: Machine, call: Call) -> Draft:
    from cudashim.plan.cache_identity import keep_apart

    draft = _standing_aside(machine, call, "unknown-program", "it is not nvcc, clang or gcc")
    keep_apart(draft)
    name = call.words[call.start]
    if call.start and name.rpartition("/")[2] in _BUILD_TOOLS and not machine.getenv("CUDASHIM_HOOK"):
        draft.warnings.append(f"{name} is no compiler, so nothing it builds is fixed; use `cudashim run -- {name} ...`")
    return draft


def _through_the_passes(draft: Draft) -> Draft:
    command = draft.command
    if not (command.sources or command.links or command.architecture_options):
        draft.aside = "nothing-to-do", "it compiles and links nothing"
        return draft
    draft.warnings += [f"{path}: ignored, because another user owns it" for path in draft.policy.untrusted]
    for name, applies in PASSES.items():
        if applies(draft, command):
            __import__(f"cudashim.plan.{name}", fromlist=["run"]).run(draft)
    if not command.sources:
        draft.aside = "no-source", "it preprocesses no source"
    return draft


def _on_one_cccl(draft: Draft) -> Draft:
    """Return the draft, unless its source needs the stray CCCL. Then return one that leaves that in front."""
    from cudashim.plan.headers.retired import need_of_stray

    if not (warning := need_of_stray(draft)):
        return draft
    kept = _through_the_passes(Draft(draft.machine, draft.call, draft.caller, keeps_stray=True))
    kept.exact = True
    kept.warnings.append(warning)
    return kept


def _has_to_do_with_cuda(draft: Draft, command: Command) -> bool:
    if command.driver.has_host_compiler or any(rule.always for rule in draft.policy.additions):
        return True
    pieces = [piece for word in command.words for piece in word.text.split(",")]
    named = (piece[2:].lstrip(":") if piece[:2] == "-l" else piece.rpartition("/")[2] for piece in pieces)
    return any(is_cuda_library(library_name(name)) for name in named)


def _unedited(edited: Draft) -> Draft:
    """Return a draft that knows all that another does, and changes nothing."""
    draft = Draft(edited.machine, edited.call)
    for name in ("given", "before", "after", "fixes", "changed", "toolkit", "warnings", "aside", "exact", "retired"):
        setattr(draft, name, getattr(edited, name))
    return draft
