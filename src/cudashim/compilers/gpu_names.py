"""The names of GPU architectures, and the option values that list them."""

from __future__ import annotations

from cudashim.compilers.words import UnparsableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    # (virtual architecture, code), such as ("compute_80", "sm_86")
    Target = tuple[str, str]


def release(name: str) -> str:
    """Return "90a" for sm_90a."""
    kind, _, rest = name.partition("_")
    if kind not in ("sm", "compute", "lto") or not rest.rstrip("af").isdecimal():
        raise UnparsableError(f"{name} is not an architecture")
    return rest


def number(name: str) -> int:
    """Return 90 for sm_90a."""
    return int(release(name).rstrip("af"))


def virtual_for(code: str) -> str:
    return f"compute_{release(code)}"


def listed(value: str) -> list[str]:
    """Return the items of a list, whichever of nvcc's brackets and quotes surround it."""
    return [item for part in value.split(",") if (item := part.strip('[]" '))]


def gencode_targets(value: str) -> list[Target]:
    fields: dict[str, list[str]] = {}
    key = ""
    for item in listed(value):
        if "=" in item:
            key, _, item = item.partition("=")
        fields.setdefault(key, []).extend(listed(item))
    if set(fields) != {"arch", "code"} or len(fields["arch"]) != 1:
        raise UnparsableError(f"-gencode {value} is malformed")
    return [(fields["arch"][0], code) for code in fields["code"]]


def shorthand_targets(name: str) -> list[Target]:
    """Return what `-arch=NAME` without -code stands for. A chip's own variant brings the plain one along."""
    plain = number(name)
    codes = [name, f"lto_{plain}"] if name.startswith("lto_") else [name, virtual_for(name), f"compute_{plain}"]
    return [(virtual_for(code), code) for code in dict.fromkeys(codes)]


def runs_on(code: str, gpu: int) -> bool:
    """Tell whether a GPU, such as 86, can run an image, such as sm_80 or compute_90a."""
    built_for = number(code)
    if code.endswith("a"):
        return built_for == gpu
    if code.startswith("compute_") and not code.endswith("f"):
        return built_for <= gpu
    return built_for // 10 == gpu // 10 and built_for <= gpu
