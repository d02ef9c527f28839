"""Where a CUDA toolkit keeps its parts, in each of the layouts it is shipped in."""

from __future__ import annotations

import os

from cudashim.cuda.versions import cccl_version, declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

RUNTIME_HEADER = "cuda_runtime.h"
# In nvcc's order of preference.
_TARGETS = {"aarch64": ["sbsa-linux", "aarch64-linux"], "powerpc64le": ["ppc64le-linux"]}


class Toolkit:
    """One toolkit, for one target."""

    def __init__(self, machine: Machine, root: str, include: str) -> None:
        self._machine = machine
        self.root = root
        self.include = include
        # What stands beside `include` and `lib`: the target's directory, then the HPC SDK's math libraries.
        self._bases = [os.path.dirname(include), *_hpc_math_libraries(machine, root, include)]
        candidates = [include, f"{include}/cccl", *(f"{base}/include" for base in self._bases[1:])]
        self.includes = [folder for folder in candidates if machine.is_dir(folder)]

    @property
    def nvcc(self) -> str:
        return f"{self.root}/bin/nvcc"

    @property
    def version(self) -> tuple[int, ...]:
        """Return (major, minor) of the runtime headers."""
        return declared_version(self._machine, self.include, "runtime")

    @property
    def cccl(self) -> str:
        """Return the include directory that has `cub` and `thrust`."""
        # CUDA 13 has `include/cccl`, and CUDA 12's wheels have `cuda_cccl/include`.
        apart = (folder for folder in self.includes[1:] if folder.endswith(("/cccl", "/cuda_cccl/include")))
        return next(apart, self.include)

    @property
    def cccl_version(self) -> tuple[int, ...]:
        return cccl_version(self._machine, self.cccl)

    @property
    def libraries(self) -> list[str]:
        """Return its library directories, with those of the driver's stubs last."""
        names = ("lib64", "lib", f"lib/{os.uname().machine}-linux-gnu")
        folders = [f"{base}/{name}{stubs}" for stubs in ("", "/stubs") for base in self._bases for name in names]
        distinct: dict[object, str] = {}
        for folder in filter(self._machine.is_dir, folders):
            distinct.setdefault(self._machine.identity(folder), folder)
        return list(distinct.values())


def toolkit_at(machine: Machine, root: str, processor: str = "") -> Toolkit | None:
    """Return the toolkit at a root such as $CUDA_HOME, for a target processor, by default this machine's."""
    root = os.path.normpath(machine.absolute(root))
    processor = processor or os.uname().machine
    targets = _TARGETS.get(processor, [f"{processor}-linux"])
    for include in [*(f"{root}/targets/{target}/include" for target in targets), f"{root}/include"]:
        if machine.is_file(f"{include}/{RUNTIME_HEADER}"):
            return Toolkit(machine, root_of(machine, include), include)
    # Debian gives clang and CUDA_HOME an empty /usr/lib/cuda, and keeps the toolkit in /usr.
    if root.endswith("/lib/cuda") and machine.is_dir(root):
        return toolkit_at(machine, root.removesuffix("/lib/cuda"), processor)
    return None


def root_of(machine: Machine, include: str) -> str:
    """Return the installation that a directory of runtime headers belongs to."""
    spelled = os.path.normpath(machine.absolute(include))
    roots = []
    for folder in (spelled, machine.real(include)):
        base = os.path.dirname(folder)
        above, targets = os.path.split(os.path.dirname(base))
        roots += [above, base] if targets == "targets" else [base]
    return next((root for root in roots if machine.is_file(f"{root}/bin/nvcc")), roots[0])


def toolkit_owning(machine: Machine, folder: str, processor: str = "") -> Toolkit | None:
    """Return the toolkit that a command names by searching its headers, or the `include` of its conda prefix."""
    spelled = machine.tidy(folder)
    parent, name = os.path.split(spelled)
    include = parent if name == "cccl" else spelled
    if machine.is_file(f"{include}/{RUNTIME_HEADER}"):
        root = root_of(machine, include)
        installed = toolkit_at(machine, root, processor)
        # Runtime headers in the general `include` of a prefix that has a `targets` toolkit are somebody else's.
        if installed and os.path.dirname(include) == root:
            return installed
        return Toolkit(machine, root, include)
    return toolkit_at(machine, parent, processor) if name == "include" else None


def _hpc_math_libraries(machine: Machine, root: str, include: str) -> list[str]:
    """The HPC SDK keeps cuBLAS and its kin in math_libs/X.Y, beside cuda/X.Y."""
    target = os.path.dirname(os.path.relpath(os.path.normpath(machine.absolute(include)), root))
    for spelling in (root, machine.real(root)):
        cuda, release = os.path.split(spelling)
        if os.path.basename(cuda) == "cuda":
            libraries = f"{os.path.dirname(cuda)}/math_libs/{release}"
            for base in (os.path.normpath(f"{libraries}/{target}"), libraries):
                if base.startswith(libraries) and machine.is_dir(f"{base}/include"):
                    return [base]
    return []
