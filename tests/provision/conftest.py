import os
import shlex
import sys
from pathlib import Path

import pytest

import testbed
from support import CUDASHIM, Sandbox, missing, part

_GPU = """#!/bin/sh
case "$1" in --query*) printf '%%s\\n' %s;; *) echo '| Driver Version: 1.0   CUDA Version: %s |';; esac
"""


class BareMachine(Sandbox):
    """A sandbox whose commands see no toolkit in /usr/local or /opt, and no GPU but those that a test gives it."""

    def __init__(self, root):
        super().__init__(root)
        self.mounts = [["-t", "tmpfs", "none", "/usr/local"]]
        self.mounts += [["-t", "tmpfs", "none", str(path)] for path in Path("/opt").glob("cuda*") if path.is_dir()]
        self.setup = []
        self.data = self.home / ".local/share/cudashim"

    def command(self, *words):
        steps = [["mount", *mount] for mount in self.mounts] + self.setup
        script = "".join(f"{shlex.join(map(str, step))}; " for step in steps) + 'exec "$@"'
        return ["unshare", "-m", "sh", "-ec", script, "sh", *map(str, words)]

    def run(self, *command, **options):
        return super().run(*self.command(*command), **options)

    def place(self, toolkit, name):
        self.setup.append(["ln", "-s", toolkit.root, f"/usr/local/{name}"])

    def gpus(self, capabilities, driver="13.0"):
        self.prepend_path(self.write("driver/nvidia-smi", _GPU % (capabilities, driver), executable=True).parent)

    def auto(self, *command, options=(), **keywords):
        return self.run(CUDASHIM, "run", "--toolkit", "auto", "--offline", *options, "--", *command, **keywords)

    def variables(self, *options):
        """The variables that a build gets, less those that carry the hook."""
        lines = self.cudashim("run", *options, "--", "env", "-0").stdout.split("\0")[:-1]
        pairs = (line.split("=", 1) for line in lines)
        return {name: value for name, value in pairs if not name.startswith(("CUDASHIM_", "LD_PRELOAD"))}

    def venv(self, *parts, activate=True):
        """A virtualenv that has some of the testbed's wheels."""
        sites = [part(name) for name in parts]
        python = testbed.python_of("torch-2.14.1") if "torch-2.14.1" in parts else sys.executable
        self.run(python, "-m", "venv", "--without-pip", "venv")
        site = next(self.work.glob("venv/lib/python*/site-packages"))
        (site / "testbed.pth").write_text("".join(f"{path}\n" for path in sites))
        if activate:
            self.prepend_path(self.work / "venv/bin")
        return self.work / "venv/bin/python"


@pytest.fixture
def bare(tmp_path):
    if os.geteuid():
        missing("root")
    return BareMachine(tmp_path)
