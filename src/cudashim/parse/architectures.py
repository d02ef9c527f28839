"""Reading the values of architecture options."""

from __future__ import annotations

from cudashim.parse.words import UnparsableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    # (virtual architecture, code), such as ("compute_80", "sm_86")
    Target = tuple[str, str]


def release(name: str) -> str:
    """ "90a" for sm_90a."""
    kind, _, rest = name.partition("_")
    if kind not in ("sm", "compute", "lto") or not rest.rstrip("af").isdecimal():
        raise UnparsableError(f"{name} is not an architecture")
    return rest


def number(name: str) -> int:
    """90 for sm_90a."""
    return int(release(name).rstrip("af"))


def virtual_for(code: str) -> str:
    return f"compute_{release(code)}"


def listed(value: str) -> list[str]:
    """The items of a list, whichever of nvcc's brackets and quotes surround it."""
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
    """What `-arch=NAME` without -code stands for."""
    codes = [name]
    if not name.startswith("compute_"):
        codes += [virtual_for(name), f"compute_{number(name)}"]
    return [(virtual_for(code), code) for code in dict.fromkeys(codes)]
