"""The PyTorch that the active Python would import. Its files are read, since importing it takes seconds."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from cudashim.cuda.environments import active_sites

if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_BOUNDS = {"gcc": "CUDA_GCC_VERSIONS", "clang": "CUDA_CLANG_VERSIONS"}
_FIRST_GCC_WITH_CXX20 = 10


class Torch(NamedTuple):
    folder: str
    version: str
    # (major, minor) of the CUDA release that it was built with; () for a build without CUDA.
    cuda: tuple[int, ...]


def find_torch(machine: Machine, sites: list[str] | None = None) -> Torch | None:
    """Return the first PyTorch in `sites`, by default those of this shell's Python."""
    for site in active_sites(machine) if sites is None else sites:
        text = machine.text(f"{site}/torch/version.py")
        if version := re.search(r"^__version__\b[^=\n]*= *['\"]([^'\"]+)", text, re.M):
            cuda = re.search(r"^cuda\b[^=\n]*= *['\"](\d+)\.(\d+)", text, re.M)
            return Torch(f"{site}/torch", version[1], tuple(map(int, cuda.groups())) if cuda else ())
    return None


def compiler_bounds(
    machine: Machine, torch: Torch, release: tuple[int, ...], driver: str
) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Return the lowest gcc or clang that PyTorch accepts with a CUDA release, and the first that it refuses."""
    path = f"{torch.folder}/utils/cpp_extension.py"

    def read(inner: Machine) -> dict[str, Any]:
        text = inner.text(path)
        minimums = dict(re.findall(r"^(MINIMUM_\w+_VERSION) = (\(.*\))$", text, re.M))
        tables = {}
        for name, table in re.findall(r"^(CUDA_\w+_VERSIONS)\b[^=\n]*= (\{.*?^\})", text, re.M | re.S):
            try:
                tables[name] = ast.literal_eval(re.sub(r"MINIMUM_\w+", lambda word: minimums.get(word[0], "()"), table))
            except (ValueError, SyntaxError):
                continue
        return tables

    table = machine.cached(("torch bounds", path), read).get(_BOUNDS[driver], {})
    bounds: tuple[tuple[int, ...], tuple[int, ...]] | None = table.get(".".join(map(str, release[:2])))
    return bounds


def oldest_gcc(machine: Machine, torch: Torch) -> int:
    """Return the oldest major release of gcc that compiles PyTorch's headers, which its own table understates."""
    if "-std=c++20" in machine.text(f"{torch.folder}/utils/cpp_extension.py"):
        return _FIRST_GCC_WITH_CXX20
    refusal = re.search(r"__GNUC__ < (\d+)", machine.text(f"{torch.folder}/include/c10/util/C++17.h"))
    return int(refusal[1]) if refusal else 0


def named_architectures(machine: Machine, torch: Torch) -> list[int]:
    """Return the architectures, such as 86, that PyTorch accepts in TORCH_CUDA_ARCH_LIST."""
    table = re.search(r"supported_arches = \[(.*?)\]", machine.text(f"{torch.folder}/utils/cpp_extension.py"), re.S)
    return sorted({int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", table[1])}) if table else []
