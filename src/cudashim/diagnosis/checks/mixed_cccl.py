"""CUB from one release and Thrust from another, even after cudashim's edits."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cudashim.cuda.versions import declared_version, dotted
from cudashim.diagnosis.checks.installing import CCCL, to_install
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.packages import owner_of
from cudashim.diagnosis.pasting import command_line
from cudashim.system.views import behind_view

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile


def check(compile: Compile) -> Iterator[Finding]:
    machine, toolkit = compile.machine, compile.draft.toolkit
    cub, thrust = compile.holder("cub/version.cuh"), compile.holder("thrust/version.h")
    if not (cub and thrust):
        return
    folders = {"cub": cub, "thrust": thrust}
    versions = {name: declared_version(machine, behind_view(machine, folder), name) for name, folder in folders.items()}
    if not all(versions.values()) or versions["cub"] == versions["thrust"]:
        return

    def described(name: str) -> str:
        owner = owner_of(machine, f"{folders[name]}/{name}")
        return f"{dotted(versions[name])} in {os.path.normpath(folders[name])}" + (f" ({owner})" if owner else "")

    summary = f"CUB and Thrust are from different releases: CUB is {described('cub')}, Thrust is {described('thrust')}."
    own = set(map(machine.identity, toolkit.includes if toolkit else []))
    outside = [f"{folder}/{name}" for name, folder in folders.items() if machine.identity(folder) not in own]
    if toolkit and not outside:
        advice = "Each needs the other of the same release. Restore the toolkit's pair:"
        finding = Finding("mixed-cccl", summary, advice, [])
        yield to_install(machine, finding, toolkit.root, toolkit.version, [CCCL], again=True)
    else:
        advice = "Each needs the other of the same release. Supply both from one, or set the extra copy aside:"
        yield Finding(
            "mixed-cccl", summary, advice, [command_line("mv", "--", path, f"{path}.unused") for path in outside]
        )
