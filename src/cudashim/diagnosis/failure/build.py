"""The user's command: what kind it is, and how to say it again."""

from __future__ import annotations

import itertools
import os
import re
import sys
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import which
from cudashim.diagnosis.pasting import command_line

if TYPE_CHECKING:
    import argparse
    from collections.abc import Sequence

    from cudashim.system.machine import Machine

_PYTHON = re.compile(r"(python|pip)[\d.]*")
_PREFIX = re.compile(r"(.*/)?(env|nice|time)|\w+=.*", re.S)
_BUILDING = frozenset(["install", "wheel", "sync", "add", "build"])
_INSTALLER = re.compile(r"pip[\d.]*|uv")


class Build:
    def __init__(self, machine: Machine, argv: list[str], options: argparse.Namespace) -> None:
        self.machine = machine
        self.argv = argv
        self.options = options
        words = list(itertools.dropwhile(_PREFIX.fullmatch, argv)) or argv
        self.tool = os.path.basename(words[0])
        module = words[2] if _PYTHON.fullmatch(self.tool) and words[1:2] == ["-m"] and words[2:] else self.tool
        is_installer = bool(_INSTALLER.fullmatch(module)) or module == "build"
        # Whether it builds Python packages by their standard interface, and whether it runs in Python at all.
        self.installs = is_installer and not _BUILDING.isdisjoint(words) and "run" not in words[:2]
        self.is_python = is_installer or bool(_PYTHON.fullmatch(self.tool))
        self.no_isolation = "--no-isolation" if module == "build" and self.tool != "build" else "--no-build-isolation"
        self.toolkit: str = options.toolkit or ""

    def values(self, *names: str) -> list[str]:
        """Return the values of some options, whether they are separate or attached."""
        separate = [value for word, value in zip(self.argv, self.argv[1:]) if word in names]
        starts = [name + "=" * name.startswith("--") for name in names]
        return separate + [
            word[len(one) :] for word in self.argv for one in starts if word.startswith(one) and word != one
        ]

    def afresh(self) -> tuple[str, ...]:
        """Return the arguments that have an installer build again what it has already built and installed."""
        if not (self.installs and "install" in self.argv):
            return ()
        words = ("--no-cache" if self.tool == "uv" else "--no-cache-dir", "--force-reinstall", "--no-deps")
        return tuple(word for word in words if word not in self.argv)

    def again(self, argv: Sequence[str], toolkit: str = "", options: Sequence[str] = ()) -> str:
        """Return the command that runs `argv` with the options of this `run`, and any others."""
        words = ["--toolkit", toolkit or self.toolkit] if toolkit or self.toolkit else []
        words += ["--arch", self.options.arch] if self.options.arch else []
        words += ["--offline"] if self.options.offline else []
        words += dict.fromkeys([*(["--with-cuda"] if self.options.with_cuda else []), *options])
        return command_line(*self._cudashim(), "run", *words, "--", *argv)

    def _cudashim(self) -> list[str]:
        if which(self.machine, "cudashim"):
            return ["cudashim"]
        return [sys.executable, "-m", "cudashim"]
