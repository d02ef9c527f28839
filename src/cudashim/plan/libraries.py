"""`with-cuda` on a link: the toolkit's libraries, after all others."""

from __future__ import annotations

from cudashim.plan.model import Fix
from cudashim.toolchain.ambient import ambient_toolkit
from cudashim.toolchain.cmake_tree import is_compiler_probe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.plan.model import Plan
    from cudashim.policy.model import Policy
    from cudashim.store.machine import Machine


def add_toolkit_libraries(machine: Machine, plan: Plan, command: Command, policy: Policy) -> None:
    words = {word.text for word in command.words}
    toolkit = plan.toolkit or ambient_toolkit(machine)
    plan.exact |= any("CMake" in word for word in words)
    if toolkit is None or any(map(is_compiler_probe, words)):
        return
    rule = next(rule for rule in policy.additions if rule.always)
    # The driver puts its own -L ahead of the system's directories; one passed to the linker comes after them.
    # Neither -L nor -rpath-link is recorded in the output, so the stubs cannot reach a RUNPATH.
    folders = [folder for folder in toolkit.libraries if f"-L{folder}" not in words]
    flags = [word for folder in folders for word in ("-Xlinker", f"-L{folder}", "-Xlinker", f"-rpath-link={folder}")]
    plan.argv = [*command.argv[: command.end], *flags, *command.argv[command.end :]]
    plan.fixes += [Fix(rule.name, "link", folder, "searched last for libraries") for folder in folders]
