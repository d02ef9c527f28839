"""What pip has installed: which wheel a directory belongs to, and where NVIDIA's wheels are."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_SITE_NAMES = ("site-packages", "dist-packages")


def installed_wheels(machine: Machine, site: str) -> dict[str, tuple[str, str]]:
    """Return the name and version of each wheel in a directory, by the name of its .dist-info."""
    parts = {entry: entry.removesuffix(".dist-info").partition("-") for entry in machine.ending(site, ".dist-info")}
    return {entry: (name.replace("_", "-").lower(), version) for entry, (name, _, version) in parts.items()}


def owning_wheel(machine: Machine, site: str, path: str) -> tuple[str, str] | None:
    """Return the name and version of the wheel in `site` whose RECORD has something that starts with `path`."""
    wheels = installed_wheels(machine, site)
    entry = "\n" + path[len(site) :].lstrip("/")

    def search(inner: Machine) -> str:
        inner.take_time()
        return next((name for name in wheels if entry in "\n" + inner.text(f"{site}/{name}/RECORD")), "")

    return wheels.get(machine.cached(("owning wheel", site, entry, list(wheels)), search)) if wheels else None


def package_holding(machine: Machine, path: str) -> str | None:
    """Return the top directory of the installed Python package in which an absolute path lies."""
    for package in machine.ancestors(path):
        site = os.path.dirname(package)
        if os.path.basename(site) in _SITE_NAMES or owning_wheel(machine, site, path + "/"):
            return package
    return None


def is_in_site(path: str) -> bool:
    return any(f"/{name}/" in path for name in _SITE_NAMES)


def sites_of(machine: Machine, prefix: str) -> list[str]:
    """Return the directories into which pip installs for the Python at a prefix, the newest Python first."""
    versions = [name for name in machine.names(f"{prefix}/lib") if name.startswith("python3")]
    versions.sort(key=lambda name: (len(name), name), reverse=True)
    return list(filter(machine.is_dir, (f"{prefix}/lib/{name}/{site}" for name in versions for site in _SITE_NAMES)))


def nvidia_folders(machine: Machine, sites: list[str]) -> list[str]:
    """Return the directories of NVIDIA's wheels. CUDA 13's share `nvidia/cu13`; before that, each had its own."""
    folders = [f"{site}/nvidia/{name}" for site in sites for name in sorted(machine.names(f"{site}/nvidia"))]
    return list({machine.identity(folder): folder for folder in folders if machine.is_dir(folder)}.values())


def major_release(machine: Machine, folder: str) -> int | None:
    """Return the major CUDA release that one of `nvidia_folders` was made for, as its or its wheel's name says."""
    nvidia, name = os.path.split(folder)
    if not name.removeprefix("cu").isdecimal():
        start = f"nvidia-{name.replace('_', '-')}-cu"
        wheels = installed_wheels(machine, os.path.dirname(nvidia)).values()
        # Wheels for two releases overwrite each other's files, and then nothing says whose they are.
        majors = {wheel.removeprefix(start) for wheel, _ in wheels if wheel.startswith(start)}
        name = majors.pop() if len(majors) == 1 else ""
    return int(digits) if (digits := name.removeprefix("cu")).isdecimal() else None
