"""An nvcc that does not suit this machine's GPUs or its driver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudashim.compilers.targets import known_architectures
from cudashim.cuda.gpus import driver_release, gpus
from cudashim.cuda.versions import dotted
from cudashim.diagnosis.finding import Finding, needs_toolchain

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.shell.survey import Shell


def unknown_gpus(shell: Shell, nvcc: str) -> Iterator[Finding]:
    present = gpus(shell.machine)
    known = known_architectures(shell.machine, nvcc) if present else []
    for gpu in (gpu for gpu in present if known and gpu not in known):
        age = "too new" if gpu < known[0] else "too old"
        summary = f"CUDA {dotted(shell.release(nvcc))} ({nvcc}) is {age} for this machine's GPU, sm_{gpu}."
        yield (
            _needs_older(shell, nvcc, "unknown-gpu", summary)
            if gpu < known[0]
            else needs_toolchain("unknown-gpu", summary)
        )


def old_driver(shell: Shell, nvcc: str) -> Iterator[Finding]:
    """A driver runs what any release of its own major number builds."""
    driver, release = driver_release(shell.machine), shell.release(nvcc)
    if driver and driver[:1] < release[:1]:
        summary = f"The driver is that of CUDA {dotted(driver)}, and cannot run what CUDA {dotted(release)} builds."
        yield _needs_older(shell, nvcc, "old-driver", summary)


def _needs_older(shell: Shell, nvcc: str, kind: str, summary: str) -> Finding:
    """An older toolkit alone is no remedy where PyTorch insists on this one's major release."""
    if shell.torch and shell.torch.cuda[:1] >= shell.release(nvcc)[:1]:
        advice = f"PyTorch {shell.torch.version} has the same fault. Install one that was built with an older CUDA."
        return Finding(kind, summary, advice, [])
    return needs_toolchain(kind, summary)
