"""A policy, built from the plain data that `layers` validates and caches."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BUILT_IN_GROUPS = ("toolkit", "env", "vendored", "cuda_wrappers", "stdlib", "libc", "system", "project")
# What `headers` may be: which directories an order applies to, and how much of them.
WHOLE_DIRECTORY_SCOPES = ("all", "shared")
CUDA_SCOPES = ("cuda", "older-cuda")
REPAIRS = (
    "supported-host-compiler",
    "temporary-directory",
    "complete-gcc-installation",
    "foreign-system-headers",
    "glibc-declarations",
    "dropped-architectures",
    "environment-parts",
    "toolkit-libraries",
    "matching-libraries",
    "driver-stub",
    "library-dependencies",
)


class Rule:
    def __init__(self, data: dict[str, Any]) -> None:
        self.name: str = data["name"]
        self.file: str = data["file"]

    def __str__(self) -> str:
        return f'rule "{self.name}" ({self.file})'


class Order(Rule):
    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        self.first = frozenset(data["first"])
        self.then = frozenset(data["then"])
        self.exempt = frozenset(data.get("except", ()))
        self.headers: str = data.get("headers", "all")


class Addition(Rule):
    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        self.always: bool = data["when"] == "always"


class Architectures(Rule):
    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        self.globs: list[str] = data.get("globs", [])
        self.minimum: int = data.get("min", 0)
        self.maximum: int = data.get("max", 10_000)
        self.drop_unknown: bool = data.get("drop_unknown", False)


class Policy:
    def __init__(self, data: dict[str, Any], untrusted: list[str]) -> None:
        self.data = data
        self.files: list[str] = data["files"]
        # Files that were found and passed over, because another user owns them.
        self.untrusted = untrusted
        # The user's own groups, and their globs.
        self.groups: dict[str, list[str]] = {name: group["globs"] for name, group in data["groups"].items()}
        rules = data["rules"].values()
        self.orders = [Order(rule) for rule in rules if rule["table"] == "order"]
        self.additions = [Addition(rule) for rule in rules if rule["table"] == "add"]
        self.architectures = [Architectures(rule) for rule in rules if rule["table"] == "arch"]
        self.repairs = frozenset(rule["name"] for rule in rules if rule["table"] == "repair")
