"""An nvcc and runtime headers of different releases in one installation, as unpinned wheels give."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.cuda.versions import dotted
from cudashim.diagnosis.checks.installing import RUNTIME, to_install
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.installers import pip_install
from cudashim.diagnosis.packages import owner_of, site_of, wheels_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

_COMPILER_WHEELS = ("nvidia-cuda-nvcc", "nvidia-cuda-crt", "nvidia-nvvm")


def check(compile: Compile) -> Iterator[Finding]:
    machine, toolkit, nvcc = compile.machine, compile.draft.toolkit, compile.nvcc
    if not (nvcc and nvcc.version and toolkit and (release := toolkit.version)):
        return
    site = site_of(machine, toolkit.root)
    wheels = [wheel for wheel in wheels_in(machine, site) if wheel.name in _COMPILER_WHEELS] if site else []
    odd = [wheel for wheel in wheels if not wheel.version.startswith(f"{dotted(release)}.")]
    if nvcc.version[:2] == release and not odd:
        return
    owner = owner_of(machine, f"{toolkit.include}/cuda_runtime_api.h")
    culprit = f"nvcc is CUDA {dotted(nvcc.version[:2])}" if nvcc.version[:2] != release else f"nvcc uses the {odd[0]}"
    summary = f"In {toolkit.root}, {culprit}, but the runtime headers are CUDA {dotted(release)}"
    summary += f" ({owner})." if owner else "."
    if site:
        # The runtime is what PyTorch and others pin, so the compiler gives way.
        pins = [f"{name}=={dotted(release)}.*" for name in (*_COMPILER_WHEELS, RUNTIME.pip)]
        advice = "Pin the compiler's wheels to the runtime's release:"
        yield Finding("mismatched-parts", summary, advice, pip_install(machine, site, pins))
    else:
        finding = Finding("mismatched-parts", summary, "Install the headers that belong to this nvcc:", [])
        yield to_install(machine, finding, toolkit.root, nvcc.version[:2], [RUNTIME], again=True)
