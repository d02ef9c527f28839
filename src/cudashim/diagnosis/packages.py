"""Which conda or pip package installed a file."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, NamedTuple

from cudashim.cuda.environments import wheel_package
from cudashim.cuda.wheels import installed_wheels, owning_wheel

if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_LIKELY = ("cuda", "cub", "thrust", "cccl", "libcu", "libnv", "nv")


class Package(NamedTuple):
    manager: str
    name: str
    version: str
    # The conda prefix, or the directory that pip installs into.
    home: str

    def __str__(self) -> str:
        return f"{self.manager} package {self.name} {self.version}"


def owner_of(machine: Machine, path: str) -> Package | None:
    """`path` is a file or a directory. A link that no package owns stands for its target."""
    for spelled in dict.fromkeys([os.path.normpath(machine.absolute(path)), machine.real(path)]):
        if package := _pip_owner(machine, spelled) or _conda_owner(machine, spelled):
            return package
    return None


def conda_prefix_of(machine: Machine, path: str) -> str | None:
    return next((folder for folder in machine.ancestors(path) if machine.is_dir(f"{folder}/conda-meta")), None)


def site_of(machine: Machine, path: str) -> str | None:
    """The directory into which pip installed a path."""
    package = wheel_package(machine, path)
    return os.path.dirname(package) if package else None


def wheels_in(machine: Machine, site: str) -> list[Package]:
    return [Package("pip", *wheel, site) for wheel in installed_wheels(machine, site).values()]


def _pip_owner(machine: Machine, path: str) -> Package | None:
    site = site_of(machine, os.path.dirname(path))
    wheel = site and owning_wheel(machine, site, path + ("/" if machine.is_dir(path) else ","))
    return Package("pip", *wheel, site) if site and wheel else None


def _conda_owner(machine: Machine, path: str) -> Package | None:
    prefix = conda_prefix_of(machine, path)
    if prefix is None:
        return None
    entry = json.dumps(os.path.relpath(path, prefix))
    wanted = (f"{entry[:-1]}/" if machine.is_dir(path) else entry).encode()

    # A large environment has hundreds of megabytes of these lists.
    def search(inner: Machine) -> str:
        names = [name for name in inner.names(f"{prefix}/conda-meta") if name.endswith(".json")]
        for name in sorted(names, key=lambda name: (not name.startswith(_LIKELY), name)):
            try:
                if wanted in inner.unwatched().read(f"{prefix}/conda-meta/{name}"):
                    return name
            except OSError:
                continue
        return ""

    parts = machine.cached(("conda-owner", prefix, wanted), search).rsplit("-", 2)
    return Package("conda", parts[0], parts[1], prefix) if len(parts) == 3 else None
