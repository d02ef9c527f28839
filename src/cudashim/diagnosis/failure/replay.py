"""Running a failed call again, with its outputs in a directory of ours, since the build keeps its messages."""

from __future__ import annotations

import contextlib
import tempfile
from typing import TYPE_CHECKING

from cudashim.diagnosis.attempt import attempt

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.compilers.command import Command
    from cudashim.diagnosis.attempt import Attempt
    from cudashim.intercept.server import Exit


@contextlib.contextmanager
def replay(ended: Exit, command: Command) -> Iterator[Attempt]:
    with tempfile.TemporaryDirectory(prefix="cudashim-") as folder:
        outputs = [option for option in command.options if option.role in ("output", "depfile")]
        words = command.without(outputs)
        if command.links or len(command.sources) == 1:
            ours = ["-o", f"{folder}/output"]
        elif command.driver.has_host_compiler:
            ours = ["-odir", folder]
        else:  # gcc cannot be told where to put several objects.
            ours = ["-fsyntax-only"]
        ours += ["-MF", f"{folder}/depfile"] * any(option.role == "depfile" for option in outputs)
        # The words include those of the driver's variables. A stopped nvcc leaves its temporary files.
        environ = {name: value for name, value in ended.environ.items() if name not in command.driver.flag_variables}
        with attempt(
            ended.program, [ended.argv[0], *ours, *words], {**environ, "TMPDIR": folder}, ended.cwd
        ) as running:
            yield running
