"""Adding, last, the CUDA headers that the toolkit lacks and the environment has, such as PyTorch's cuSPARSE wheel."""

from __future__ import annotations

import os

from cudashim.compilers.command import AFTER, FLAG, OWN, Mention
from cudashim.cuda.names import is_cuda_name
from cudashim.cuda.parts import environment_parts
from cudashim.plan.model import fix
from cudashim.plan.order import Directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.headers.arrangements import Arrangement
    from cudashim.plan.model import Fix

# clang's own headers include this one in every CUDA compile.
_NEEDED_BY_CLANG = "curand_mtgp32_kernel.h"
_CRYPT = "/usr/include/crypt.h"


def borrowed(draft: Draft, wanted: Arrangement, for_old_python: bool) -> list[tuple[Directory, Fix]]:
    """Return views of the missing headers, if a source needs one. A source that only asks for one gets none."""
    machine, search = draft.machine, draft.search
    assert search.toolkit
    offered: dict[str, str] = {}
    for part in environment_parts(machine, search.toolkit, [directory.path for directory in wanted.order]):
        lent = filter(is_cuda_name, machine.names(f"{part}/include"))
        offered = {**dict.fromkeys(lent, f"{part}/include"), **offered}
    # Before 3.9, Python.h includes it for no purpose, and conda's C library has none.
    if for_old_python and machine.is_file(_CRYPT):
        offered["crypt.h"] = os.path.dirname(_CRYPT)
    asked = frozenset(offered)
    for directory in wanted.order if offered else ():
        asked -= directory.entries if directory.view else machine.among(directory.path, asked)
    if not (names := asked and _needed(draft, wanted, asked - {"cccl"})):
        return []
    from cudashim.plan.headers.views import showing

    draft.changed.update(names)
    views = []
    for folder in sorted({offered[name] for name in names}):
        source = Directory(Mention(folder, (AFTER, FLAG, OWN, 0), "cudashim"), machine.identity(folder))
        source.groups, source.cuda_names = ["env"], frozenset(names)
        view = showing(machine, source, sorted(name for name in names if offered[name] == folder))
        views.append((view, fix("environment-parts", "view", view.path, f"adds what the toolkit lacks from {folder}")))
    return views


def _needed(draft: Draft, wanted: Arrangement, missing: frozenset[str]) -> frozenset[str]:
    """Return the missing entries to add. Libraries include each other, so one that is needed brings the rest."""
    from cudashim.plan.includes import Walk

    command = draft.search.command
    if command.cuda_sources and not command.driver.has_host_compiler and _NEEDED_BY_CLANG in missing:
        return missing
    draft.exact, draft.after = True, wanted.order
    walk = Walk.of(draft, reads_toolkit="nv" in missing)
    needed = set()
    for number, include in enumerate(walk.includes(draft.sources, command.first_headers)):
        if number == 300:
            draft.machine.take_time()
        if not include.found and not include.optional and include.header.partition("/")[0] in missing:
            needed.add(include.header.partition("/")[0])
    # A source on standard input cannot be read twice. A configure probe comes in a file.
    return missing - (walk.probed - needed) if needed or "-" in draft.sources else frozenset()
