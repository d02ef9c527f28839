"""Writing a file that the user named."""

from __future__ import annotations

import os
import stat

from cudashim.system.errors import UsageError
from cudashim.system.private import write_atomically


def write_output(path: str, data: bytes) -> None:
    """A link stays a link, a file keeps its permissions, and a device or a pipe is not replaced."""
    try:
        if not os.path.exists(path):
            write_atomically(os.path.realpath(path), data)
        elif stat.S_ISREG(mode := os.stat(path).st_mode):
            write_atomically(os.path.realpath(path), data, stat.S_IMODE(mode))
            os.chmod(path, stat.S_IMODE(mode))
        else:
            with open(path, "wb") as stream:
                stream.write(data)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
