"""The toolkit that this shell points at."""

from __future__ import annotations

from cudashim.compilers.facts import nvcc_facts
from cudashim.compilers.lookup import find_compiler
from cudashim.cuda.toolkit import toolkit_at
from cudashim.system.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH")
DEFAULT_ROOT = "/usr/local/cuda"


def configured_toolkit(machine: Machine, processor: str = "") -> Toolkit | None:
    """Return the toolkit that CUDASHIM_TOOLKIT names."""
    root = machine.getenv("CUDASHIM_TOOLKIT")
    toolkit = toolkit_at(machine, root, processor) if root else None
    if root and not toolkit:
        raise UsageError(f"CUDASHIM_TOOLKIT={root} is not a CUDA toolkit: it has no include/cuda_runtime.h")
    return toolkit


def exported_toolkit(machine: Machine, processor: str = "") -> Toolkit | None:
    """Return the toolkit that CUDA_HOME or CUDA_PATH names."""
    roots = filter(None, map(machine.getenv, ROOT_VARIABLES))
    return next(filter(None, (toolkit_at(machine, root, processor) for root in roots)), None)


def toolkit_of_nvcc(machine: Machine, name: str = "nvcc", processor: str = "") -> Toolkit | None:
    """Return the toolkit of an nvcc, which may be a link or a script."""
    nvcc = find_compiler(machine, name)
    return toolkit_at(machine, nvcc_facts(machine, nvcc.path, []).root, processor) if nvcc else None


def ambient_toolkit(machine: Machine, processor: str = "") -> Toolkit | None:
    """Return the first of CUDASHIM_TOOLKIT, CUDA_HOME, CUDA_PATH, the nvcc on PATH and NVIDIA's default location."""
    return (
        configured_toolkit(machine, processor)
        or exported_toolkit(machine, processor)
        or toolkit_of_nvcc(machine, "nvcc", processor)
        or toolkit_at(machine, DEFAULT_ROOT, processor)
    )
