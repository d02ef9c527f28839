"""Reports and completion, on a terminal of 80 columns."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios

import pytest

from support import CUDASHIM, link_tree, program, stray, toolkit


class Terminal:
    def __init__(self, box, *command, env=None):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 80, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            env={**box.environ, "TERM": "xterm", **(env or {})},
            cwd=box.work,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def read(self, until=None):
        data = b""
        while not (until and until.encode() in data) and select.select([self.master], [], [], 30)[0]:
            try:
                data += os.read(self.master, 65536)
            except OSError:
                break
        return data.decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.mark.parametrize("report", ["explain", "doctor", "audit"])
def test_colour_and_width(box, report):
    env = box.conda_env(name="[bold]env")
    link_tree(stray("QUIET") / "cub", env / "cub")
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.environ["CONDA_PREFIX"] = str(env.parent)
    command = ["nvcc", "-isystem", env, "-MD", "-c", box.write("a.cpp", "#include <cub/version.cuh>\n")]
    box.run(*command)
    arguments = [report, *{"explain": ["--", *command], "doctor": [], "audit": ["."]}[report]]
    with Terminal(box, CUDASHIM, *arguments) as terminal:
        coloured = terminal.read()
    with Terminal(box, CUDASHIM, *arguments, env={"NO_COLOR": "1"}) as terminal:
        plain = terminal.read()
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain != coloured
    assert "\x1b" not in box.cudashim(*arguments, env={"FORCE_COLOR": "1"}, check=False).stdout
    assert "[bold]env" in plain
    assert "…" not in plain
    # Only what has to be copied whole may be wider: a command, or a single path.
    wide = [line.split() for line in plain.splitlines() if len(line) > 80]
    assert all(len(words) == 1 or words[0] in ("nvcc", "conda", "python3") for words in wide)


def test_long_work_shows_a_bar_on_a_terminal_only(box):
    box.write("slow/gcc", '#!/bin/sh\nsleep 0.4\nexec gcc "$@"\n', executable=True)
    entries = [
        {"directory": ".", "file": "a.c", "command": f"{box.work}/slow/gcc -m{bits} -c a.c"} for bits in (32, 64)
    ]
    box.write("db.json", json.dumps(entries))
    with Terminal(box, CUDASHIM, "compdb", "db.json", "-o", "out.json") as terminal:
        assert "Planning compiles" in terminal.read()
    assert "Planning" not in box.cudashim("compdb", "db.json", env={"CUDASHIM_CACHE_DIR": box.root / "c"}).stderr


_SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(cudashim completion bash)"'),
    "zsh": (["-fi"], 'autoload -U compinit; compinit -uD; eval "$(cudashim completion zsh)"'),
    "fish": (["-Ni"], "cudashim completion fish | source"),
}


@pytest.mark.parametrize("shell", _SHELLS)
def test_tab_completes_commands_options_and_paths(box, shell):
    box.write("buildtree/database.json")
    options, setup = _SHELLS[shell]
    with Terminal(box, program(shell), *options) as terminal:
        os.write(terminal.master, f"{setup}; echo ready$HOME\n".encode())
        terminal.read(f"ready{box.home}")
        for typed, completed in [
            ("doc", "doctor"),
            ("explain --hea", "explain --header"),
            ("audit bui", "audit buildtree"),
            ("compdb buildtree/da", "compdb buildtree/database.json"),
            ("explain buildtree/da", "explain buildtree/database.json"),
            ("completion fi", "completion fish"),
        ]:
            # Tab, then Ctrl-A to turn the line into an `echo`.
            os.write(terminal.master, f"cudashim {typed}\t\x01echo \x05 >line; echo done$HOME\n".encode())
            terminal.read(f"done{box.home}")
            assert (box.work / "line").read_text().strip().rstrip("/") == f"cudashim {completed}"
