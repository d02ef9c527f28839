"""The pass that moves another C library's or compiler's own headers behind this compiler's.

conda's g++ breaks on `-I /usr/include/x86_64-linux-gnu`, and any g++ on the HPC SDK's `compilers/include`.
"""

from __future__ import annotations

from cudashim.compilers.command import AFTER, USER
from cudashim.compilers.facts import probed
from cudashim.compilers.options import texts_of
from cudashim.plan.model import fix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine

_RULE = "foreign-system-headers"
_HEADERS = ("stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "math.h", "pthread.h")
_TRIAL = "".join(f"#include <{name}>\n" for name in _HEADERS)
_TRIAL += (
    "#ifdef __cplusplus\n#include <cmath>\n#include <mutex>\n#endif\n#ifdef __SSE__\n#include <xmmintrin.h>\n#endif\n"
)


def run(draft: Draft) -> None:
    search = draft.search
    if _RULE not in draft.policy.repairs or any("-nostd" in word.text for word in search.command.words):
        return
    folders = [one for one in search.classifier.foreign if one.mention.tier < AFTER and _is_foreign(draft.machine, one)]
    if not folders or not _breaks_only_in_front(draft, folders):
        return
    identities = {directory.identity for directory in folders}
    # Naming a directory as a system one cancels its -I, but an -isystem has to go.
    mentions = [one for one in search.command.mentions if draft.machine.identity(one.path) in identities]
    options = [one.option for one in mentions if one.tier != USER and one.option in search.command.options]
    if options:
        draft.replace([option for option in options if option], [])
    flags = draft.driver.for_host([f"-idirafter{directory.path}" for directory in folders])
    draft.append(flags, *(fix(_RULE, "order", one.path, "behind the compiler's own directories") for one in folders))
    draft.changed.add("*")


def _is_foreign(machine: Machine, directory: Directory) -> bool:
    """A project's own replacements for standard headers, such as gnulib's, have none of these signs."""
    signs = (
        "bits/libc-header-start.h",
        "bits/wordsize.h",
        "gnu-versions.h",
        "../bin/nvc++",
        "../bin/nvc",
        "_cplus_macros.h",
    )
    by_name = machine.tidy(directory.path).endswith("/compilers/include")
    return by_name or any(machine.is_file(f"{directory.path}/{sign}") for sign in signs)


def _breaks_only_in_front(draft: Draft, folders: list[Directory]) -> bool:
    command, toolchain = draft.search.command, draft.search.toolchain
    host = toolchain.nvcc.host_compiler if toolchain.nvcc else draft.compiler
    options = command.host_probe_options if toolchain.nvcc else command.probe_options
    paths = [draft.machine.absolute(directory.path) for directory in folders]
    language = "c" if command.language == "c" else "c++"

    def attempt(inner: Machine) -> bool:
        from cudashim.compilers.probe import ask

        def compiles(flag: str) -> bool:
            named = [word for path in paths for word in (flag, path)]
            return not ask(
                inner, [host, *texts_of(options), *named, "-fsyntax-only", "-x", language, "-"], text=_TRIAL
            )[0]

        for path in paths:
            inner.watch(path)
            inner.watch(f"{path}/bits")
        return not compiles("-isystem") and compiles("-idirafter")

    return bool(host) and probed(draft.machine, ("foreign", paths, language), host, options, attempt)
