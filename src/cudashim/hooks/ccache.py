"""The "compiler check" that the hooks give a ccache in front of cudashim: it hashes the output of `identify`."""

from __future__ import annotations

import os

from cudashim.launch import log
from cudashim.launch.identity import fingerprint, identity
from cudashim.launch.invocation import resolve
from cudashim.launch.prepare import plan_invocation
from cudashim.store.machine import Machine
from cudashim.toolchain.lookup import LAUNCHER, find_compiler, is_shim

_BUILT_IN_CHECKS = ("", "mtime", "content", "none")


def compiler_check(launcher: str, users_check: str) -> str:
    # ccache splits the setting at blanks and semicolons, with no quoting. The launcher is also on PATH.
    word = launcher if len(launcher.replace(";", " ").split()) == 1 else LAUNCHER
    is_command = users_check not in _BUILT_IN_CHECKS and not users_check.startswith("string:")
    return f"{word} --identify %compiler%" + (f"; {users_check}" if is_command else "")


def identify(arguments: list[str], environ: dict[str, str], cwd: str) -> int:
    """Print the real compilers' contents, and our edits to the command that the calling ccache was given."""
    machine = Machine(environ, cwd)
    with open(f"/proc/{os.getppid()}/cmdline", "rb") as file:
        words = os.fsdecode(file.read()).split("\0")[:-1]
    invocation = resolve(machine, words)
    plan = plan_invocation(machine, invocation)
    asked_about = [compiler.path for name in arguments if (compiler := find_compiler(machine, name))]
    print(identity(machine, invocation, plan))
    print([fingerprint(machine, path) for path in asked_about], [is_shim(machine, name) for name in arguments])
    if plan.command:  # ccache overlooks nvcc's variables and some spellings of its options files.
        print([word.text for word in plan.command.words if word.origin])
    if plan.sources and (tally := environ.get("CUDASHIM_TALLY")):
        hit = {"CUDASHIM_TALLY": tally, "CCACHE_DISABLE": "1"}
        log.record(hit, cwd, plan.sources, words, plan.argv, log.fixed_fields(invocation, plan))
    return 0
