"""The options that `run` and `env` share, and the environment that they make."""

from __future__ import annotations

import argparse
import sys

from cudashim.intercept.variables import hooked, unhooked
from cudashim.provision.gpu_lists import requested
from cudashim.system.machine import Machine

_ARCH = "CUDASHIM_ARCH"


def add_hook_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--toolkit", metavar="auto|RELEASE|PATH", help="give the build one whole toolchain, downloading it if need be")
    add("--offline", action="store_true", help="download nothing for --toolkit")
    add("--arch", metavar="native|LIST", help="compile device code for just these GPUs, such as 8.6,9.0a")
    add("--with-cuda", action="store_true", help="give every host compile and link the toolkit, at the lowest priority")


def hooked_environment(options: argparse.Namespace, machine: Machine) -> dict[str, str]:
    """Return the environment for a build. An earlier `env` is undone first, so twice equals once.

    `run` keeps the toolchain and the GPUs that an earlier `env` chose, unless it is given others.
    """
    plain = Machine(unhooked(machine), machine.cwd)
    command = vars(options).get("command") or []
    settings: dict[str, str | None] = {"CUDASHIM_WITH_CUDA": "1"} if options.with_cuda else {}
    earlier = machine if command else plain
    architectures = earlier.getenv(_ARCH).split() if options.arch is None else requested(plain, options.arch)
    if architectures:
        settings[_ARCH] = " ".join(architectures)
    if options.toolkit is not None:
        from cudashim.provision.toolchain import Provision

        build = command[1:] if command[:1] == ["--"] else command
        settings.update(Provision(plain, build, architectures, options.offline, say).settings(options.toolkit))
    elif command:
        settings.update(_chosen_earlier(machine, plain))
    return hooked(plain, settings)


def say(line: str) -> None:
    """Tell the user something. Standard output is the build's, or the commands that `env` prints."""
    if sys.stderr:
        print(f"cudashim: {line}", file=sys.stderr, flush=True)


def _chosen_earlier(machine: Machine, plain: Machine) -> dict[str, str | None]:
    names = {name for name, _ in machine.environ.items() ^ plain.environ.items()} - {"LD_PRELOAD"}
    chosen = [name for name in names if name == "CUDASHIM_TOOLKIT" or not name.startswith("CUDASHIM_")]
    return {name: machine.environ.get(name) for name in chosen}
