"""Working out what to exec when no recipe is cached."""

from __future__ import annotations

import os

from cudashim.errors import CudashimError
from cudashim.launch import recipe
from cudashim.launch.compiler_caches import cache_for_tree, without_our_compiler_check
from cudashim.launch.invocation import program, resolve
from cudashim.launch.log import fixed_fields
from cudashim.launch.stand_ins import with_real_roots
from cudashim.parse.nvcc import is_nvcc_temporary
from cudashim.plan.model import Fix, Plan
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import BUILD_TOOLS, LAUNCHER, with_real_host_compiler
from cudashim.toolchain.variables import compiler_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.launch.invocation import Invocation
    from cudashim.launch.recipe import Recipe, Template

# How often one compile may pass through cudashim before we call it a loop.
_MAX_DEPTH = 10


def plan_invocation(machine: Machine, invocation: Invocation) -> Plan:
    """The plan that the launcher follows, and that `explain` and `compdb` show."""
    disabled = machine.switched_on("CUDASHIM_DISABLE")
    if disabled or invocation.family is None:
        plan = Plan(invocation.argv)
        plan.stood_aside = "CUDASHIM_DISABLE is set" if disabled else "it is not nvcc, clang or gcc"
        return plan
    from cudashim.plan.planner import make_plan

    argv = with_real_roots(machine, invocation.argv)
    plan = make_plan(machine, invocation.compiler, argv, invocation.family)
    if argv != invocation.argv:
        plan.fixes.append(Fix("real-toolkit", "compiler", detail="the build derived a path from a shim's place"))
    if invocation.followed_link:
        detail = f"{invocation.followed_link} is a link, through which nvcc cannot find its toolkit"
        plan.fixes.append(Fix("real-nvcc", "compiler", detail=detail))
    return plan


def prepare(machine: Machine, argv: list[str]) -> tuple[Recipe, bool]:
    """A recipe, and whether it also serves other commands of the same shape."""
    called_as = os.path.basename(argv[0])
    invocation = resolve(machine, argv[1:] if called_as.startswith("cudashim") else argv)
    # Beneath a compile that was planned, there is nothing left to do.
    depth = len(machine.getenv("CUDASHIM_PLANNED"))
    if depth > _MAX_DEPTH:
        raise CudashimError(f"{invocation.compiler} keeps calling cudashim; have it name the real compiler's full path")
    plan = Plan(invocation.argv) if depth else plan_invocation(machine, invocation)

    if cache := recipe.preprocessing_cache(argv):
        from cudashim.launch.identity import with_identity

        plan.argv = with_identity(machine, cache, invocation, plan)
    variables = compiler_variables(machine) if invocation.family else {}
    variables.update(dict.fromkeys(plan.unset))
    if os.path.basename(invocation.compiler) in BUILD_TOOLS:
        # By its path: CMake would look its name up on PATH, and seek its modules beside our shim.
        plan.argv, variables = _for_build_tool(machine, [invocation.compiler, *plan.argv[1:]])
        plan.exact = True
    wrappers = invocation.wrappers
    if plan.command or depth:
        variables["CUDASHIM_PLANNED"] = "1" * (depth + 1)
    if plan.command:
        if called_as == LAUNCHER and not wrappers:
            wrappers = cache_for_tree(machine)
        if wrappers:
            variables.update(without_our_compiler_check(machine))
    nvcc_options = plan.command.probe_options if plan.command and invocation.family == "nvcc" else []
    words = [*wrappers, *with_real_host_compiler(machine, plan.argv, nvcc_options)]
    executable = program(machine, wrappers[0]) if wrappers else invocation.compiler

    template, general = templates(argv, invocation, plan)
    fields = fixed_fields(invocation, plan) if _is_one_compile(machine, plan) else None
    return (executable, template(words), variables, plan.warnings, template(plan.sources), fields), general


def templates(argv: list[str], invocation: Invocation, plan: Plan) -> tuple[Callable[[list[str]], Template], bool]:
    """A function that blanks argv's file names in planned words, and whether other names may fill the blanks."""
    # Edits keep the string objects of argv, so identity says which blank each word fills.
    blanks = {id(argv[index]): index for index, word in enumerate(recipe.shape(argv)) if recipe.BLANK in word}

    def template(texts: list[str]) -> Template:
        return [blanks.get(id(text), text) for text in texts]

    offset = len(argv) - len(invocation.argv)
    unread = plan.command.unread if plan.command else range(1, len(argv))
    return template, not plan.exact and all(index - offset in unread for index in blanks.values())


def prepare_and_remember(argv: list[str], environ: dict[str, str], cwd: str) -> Recipe:
    machine = Machine(environ, cwd)
    prepared, general = prepare(machine, argv)
    remember(machine, argv, general, prepared)
    return prepared


def remember(machine: Machine, argv: list[str], general: bool, value: object) -> None:
    machine.save(recipe.key(recipe.shape(argv) if general else argv, argv, machine.cwd), value)


def _for_build_tool(machine: Machine, argv: list[str]) -> tuple[list[str], dict[str, str | None]]:
    if os.path.basename(argv[0]) == "cmake":
        from cudashim.hooks.cmake import for_cmake

        return for_cmake(machine, argv)
    from cudashim.hooks.own_defaults import hidden_from

    return argv, hidden_from(machine, argv)


def _is_one_compile(machine: Machine, plan: Plan) -> bool:
    """Beneath an nvcc that we did not launch, the host compiler runs several times for one source."""
    if any(map(is_nvcc_temporary, plan.sources)):
        return False
    if machine.getenv("_HERE_") and any(word.startswith("-D__CUDA_ARCH__") for word in plan.argv):
        return False
    return bool(plan.sources or plan.fixes or plan.stood_aside.startswith("cannot parse"))
