"""The commands that install packages, for the installer that is in use."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import which
from cudashim.diagnosis.packages import wheels_in
from cudashim.diagnosis.pasting import command_line

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.system.machine import Machine

_CONDA_TOOLS = ("conda", "mamba", "micromamba")
# A shell function stands for these programs, which are then not on PATH.
_CONDA_VARIABLES = ("MAMBA_EXE", "CONDA_EXE")


def conda_install(machine: Machine, prefix: str, specifications: Sequence[str], again: bool = False) -> list[str]:
    """Install into a conda prefix with the tool that made it. `again` replaces files that are already there.

    No command may ask a question, which would swallow the next line that was pasted.
    """
    if workspace := _pixi_workspace(machine, prefix):
        manifest, environment = workspace
        pixi = "pixi" if which(machine, "pixi") else machine.getenv("PIXI_EXE") or "pixi"
        add = command_line(pixi, "add", "--manifest-path", manifest, *specifications)
        sync = command_line(pixi, "reinstall" if again else "install", "--manifest-path", manifest, "-e", environment)
        return [add, sync] if again or environment != "default" else [add]
    force = ["--force-reinstall"] if again else []
    tool = _conda_tool(machine, prefix)
    return [command_line(tool, "install", "-y", "-p", prefix, "-c", "conda-forge", *force, *specifications)]


def pip_install(machine: Machine, site: str, requirements: Sequence[str], again: bool = False) -> list[str]:
    """Install into a site-packages directory, or any other that pip has been pointed at."""
    prefix = os.path.normpath(f"{site}/../../..")
    python = f"{prefix}/bin/python"
    words = [*(["--force-reinstall"] if again else []), *requirements]
    has_uv = which(machine, "uv")
    if os.path.basename(site) == "site-packages" and machine.is_program(python):
        has_pip = machine.is_dir(f"{site}/pip")
        if has_uv and (not has_pip or re.search(r"^uv *=", machine.text(f"{prefix}/pyvenv.cfg"), re.M)):
            return [command_line("uv", "pip", "install", "--python", python, *words)]
        first = [] if has_pip else [command_line(python, "-m", "ensurepip")]
        return [*first, command_line(python, "-m", "pip", "install", *words)]
    if has_uv:
        return [command_line("uv", "pip", "install", "--target", site, *words)]
    # With --target, pip replaces the whole of `nvidia`, so whatever is there has to be named again.
    named = {re.split(r"[=\[]", requirement)[0] for requirement in requirements}
    there = [wheel for wheel in wheels_in(machine, site) if wheel.name.startswith("nvidia-")]
    kept = [f"{wheel.name}=={wheel.version}" for wheel in there if wheel.name not in named]
    return [command_line("python3", "-m", "pip", "install", "--upgrade", "--target", site, *requirements, *kept)]


def system_install(machine: Machine, apt: Sequence[str], dnf: Sequence[str], again: bool = False) -> list[str]:
    """Install with the distribution's package manager; no command if it is neither of these."""
    sudo = ["sudo"] if os.geteuid() else []
    if machine.is_program("/usr/bin/apt-get"):
        return [command_line(*sudo, "apt-get", "install", "-y", *(["--reinstall"] if again else []), *apt)]
    if machine.is_program("/usr/bin/dnf"):
        return [command_line(*sudo, "dnf", "reinstall" if again else "install", "-y", *dnf)]
    return []


def has_nvidia_repository(machine: Machine) -> bool:
    """Tell whether apt or dnf can install NVIDIA's own CUDA packages."""
    lists = machine.names("/var/lib/apt/lists")
    repositories = machine.names("/etc/yum.repos.d")
    return any("_compute_cuda_" in name or "_cuda-repo-" in name for name in lists) or any(
        name.startswith("cuda") for name in repositories
    )


def _pixi_workspace(machine: Machine, prefix: str) -> tuple[str, str] | None:
    """Return the manifest and the name of an environment that pixi made."""
    try:
        marker = json.loads(machine.text(f"{prefix}/conda-meta/pixi"))
        return marker["manifest_path"], marker["environment_name"]
    except (ValueError, KeyError, TypeError):
        return None


def _conda_tool(machine: Machine, prefix: str) -> str:
    """Return the tool that last changed a prefix or, if that is out of reach, another that is in reach."""
    used = re.findall(r"^# cmd: (\S+)", machine.text(f"{prefix}/conda-meta/history"), re.M)[-1:]
    last = [os.path.basename(path.removesuffix("/__main__.py")) for path in used]
    paths = [*map(machine.getenv, _CONDA_VARIABLES), *(path for path in used if path.startswith("/"))]
    for name in (*filter(_CONDA_TOOLS.__contains__, last), *_CONDA_TOOLS):
        if which(machine, name):
            return name
        if path := next((path for path in paths if os.path.basename(path) == name and machine.is_program(path)), ""):
            return path
    return "conda"
