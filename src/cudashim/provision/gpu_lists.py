"""Lists of GPU architectures: as `--arch` reads them, and as PyTorch wants them."""

from __future__ import annotations

import re

from cudashim.cuda.gpus import gpus
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

_ITEM = re.compile(r"(?:sm_?|compute_)?([3-9]|1\d)\.?(\d[af]?)(?:\+ptx|-real|-virtual)?")
# The first of each generation since Volta. Their code runs on the rest of it, and the last one's PTX on later ones.
_GENERATIONS = ((70, 75), (80,), (90,), (100,), (120,))


def requested(machine: Machine, text: str) -> list[str]:
    """Return the GPUs that the value of `--arch` names, such as ["86", "90a"]."""
    names: list[str] = []
    for item in _items(text) or [text]:
        if item == "native":
            if not gpus(machine):
                raise UsageError("--arch native: no NVIDIA GPU was found; name the one to build for, as in --arch 8.6")
            names += map(str, gpus(machine))
        elif found := _ITEM.fullmatch(item):
            names.append(found[1] + found[2])
        else:
            raise UsageError(f'--arch: "{item}" is not an architecture; give native, or a list such as 8.6,9.0a')
    return list(dict.fromkeys(names))


def numbers_in(text: str) -> list[int]:
    """Return the architectures of a list, passing over names such as "Ampere"."""
    return sorted({int(found[1] + found[2][0]) for item in _items(text) if (found := _ITEM.fullmatch(item))})


def list_for_torch(names: list[str], possible: list[int]) -> str:
    """Return a TORCH_CUDA_ARCH_LIST of `possible` architectures for some GPUs or, given none, for any GPU."""
    if not names:
        firsts = (next((str(one) for one in generation if one in possible), "") for generation in _GENERATIONS)
        names = list(filter(None, firsts))
        return ";".join(map(_dotted, names)) + "+PTX" if names else ""
    items = []
    for name in names:
        gpu = int(name.rstrip("af"))
        nearest = max((one for one in possible if one <= gpu), default=gpu)
        # PyTorch has no spelling for a family's variant.
        items.append(_dotted(name.rstrip("f")) if nearest == gpu else f"{_dotted(str(nearest))}+PTX")
    return ";".join(dict.fromkeys(items))


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text.lower())


def _dotted(name: str) -> str:
    return re.sub(r"(\da?)$", r".\1", name)
