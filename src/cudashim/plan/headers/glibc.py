"""Correcting a toolkit that is older than the C library.

CUDA declares functions such as `cospi` that glibc lacked. Once glibc gains one it declares it `noexcept`, and the two
declarations no longer agree. Which functions these are is read from the two headers, so it holds for any release.
"""

from __future__ import annotations

import os

from cudashim.compilers.facts import probed
from cudashim.compilers.options import texts_of
from cudashim.cuda.toolkit import RUNTIME_HEADER
from cudashim.plan.model import fix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.headers.arrangements import Arrangement
    from cudashim.plan.model import Fix
    from cudashim.plan.order import Directory
    from cudashim.system.machine import Machine

DECLARATIONS = "crt/math_functions.h"
_DEFINITIONS = "crt/math_functions.hpp"
# nvcc includes the one in every source, and the other in the stub that it gives to the host compiler.
_ENTRY_POINTS = (RUNTIME_HEADER, "crt/host_runtime.h")
_DECLARATION = r"^(extern [^(\n;]*?\b(\w+)\([^()\n]*\))([^;\n]*);"
_HOST_VERSION = r"^(__func__\(\w+ (\w+)\([^()\n]*\))\)"
_MARK_OF_LIBC = frozenset(["features.h"])
_OF_GLIBC = r"\bextern [\w *]+?\b(\w+) *\([^()]*\) *(?:noexcept|throw)"


def corrected_declarations(draft: Draft, first: Directory, wanted: Arrangement) -> tuple[Directory, Fix] | None:
    """Return a view of the toolkit in which the declarations agree, if they clash. `first` has the runtime's header."""
    machine = draft.machine
    folder = machine.tidy(first.shows)
    libc = next((one.shows for one in wanted.order if not one.view and machine.among(one.path, _MARK_OF_LIBC)), "")
    if not (names := libc and clashing(draft, folder, machine.absolute(libc), first.mention.system)):
        return None
    from cudashim.plan.headers.views import as_directory
    from cudashim.system.views import describe

    files = machine.cached(("corrected", folder, names), lambda inner: _corrected(inner, folder, names))
    mark = "#pragma GCC system_header\n" if first.mention.system else ""
    view = describe(machine, machine.real(folder), {}, {name: mark + text for name, text in files.items()})
    detail = f"declares {', '.join(names)} as glibc does, in place of {folder}"
    return as_directory(view, first), fix("glibc-declarations", "view", view["path"], detail)


def clashing(draft: Draft, folder: str, libc: str, is_system: bool = False) -> list[str]:
    """Return the functions over which the toolkit in `folder` and the C library in `libc` fail every compile."""
    command, toolchain = draft.search.command, draft.search.toolchain
    host = toolchain.nvcc.host_compiler if toolchain.nvcc else draft.compiler
    options = command.host_probe_options if toolchain.nvcc else command.probe_options
    # A build may already keep the new declarations away, as with -U_GNU_SOURCE.
    pieces = (piece for word in command.words if "_GNU_SOURCE" in word.text for piece in word.text.split(","))
    macros = [
        f"-{piece[piece.rindex('_GNU_SOURCE') - 1]}_GNU_SOURCE" for piece in pieces if piece.endswith("U_GNU_SOURCE")
    ]
    draft.exact |= bool(macros)
    flags = [*texts_of(options), "-isystem", libc] if not _is_built_in(draft, libc) else texts_of(options)

    def compare(inner: Machine) -> list[str]:
        import re

        from cudashim.compilers.probe import ask

        inner.watch(f"{libc}/features.h")
        declared = re.findall(_DECLARATION, inner.text(f"{folder}/{DECLARATIONS}"), re.M)
        bare = {name for _, name, _ in declared} - {name for _, name, rest in declared if rest.strip()}
        _, text = ask(inner, [host, *flags, *macros, "-E", "-P", "-x", "c++", "-"], text="#include <math.h>\n")
        names = sorted(bare.intersection(re.findall(_OF_GLIBC, text)))
        if not names:
            return []
        # Compilers forgive the mismatch in some system headers, so only they can say whether it is one.
        if toolchain.nvcc:
            trial = [*texts_of(command.probe_options), "-allow-unsupported-compiler", "-x", "cu", "-c"]
            trial += ["-o", os.devnull, *(["-isystem", folder] if is_system else [])]
            trial += command.driver.for_host([*flags, *macros]) if flags or macros else []
        else:
            trial = [*flags, *macros, "-idirafter", folder, "--cuda-host-only", "-fsyntax-only", "-x", "cuda"]
        return names if "exception specification" in ask(inner, [draft.compiler, *trial, os.devnull])[1] else []

    return (
        probed(draft.machine, ("clashing", folder, libc, is_system, macros, draft.compiler), host, options, compare)
        if host
        else []
    )


def _is_built_in(draft: Draft, folder: str) -> bool:
    identity = draft.machine.identity
    return any(identity(path) == identity(folder) for path, _, _ in draft.search.toolchain.host.implicit)


def _corrected(machine: Machine, folder: str, names: list[str]) -> dict[str, str]:
    import re

    from cudashim.plan.headers.copies import copies, included_beside, leading_to

    def correct(match: re.Match[str]) -> str:
        return f"{match[1]} noexcept(true){match[0][-1]}" if match[2] in names else match[0]

    machine.take_time()
    includes: dict[str, list[str]] = {}
    pending = list(_ENTRY_POINTS)
    while pending:
        if (name := pending.pop()) not in includes:
            includes[name] = included_beside(machine, folder, name)
            pending += includes[name]
    targets = {DECLARATIONS, _DEFINITIONS}.intersection(includes)
    texts = {
        name: machine.text(f"{folder}/{name}") for name in sorted(targets | leading_to(includes, targets.__contains__))
    }
    for name in targets:
        for pattern in (_DECLARATION, _HOST_VERSION):
            texts[name] = re.sub(pattern, correct, texts[name], flags=re.M)
    return copies(machine, folder, texts, lambda name: False)
