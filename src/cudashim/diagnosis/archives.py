"""Reading static libraries."""

from __future__ import annotations

import os
from collections.abc import Iterator


def members(archive: str) -> Iterator[str]:
    """Yield the names of an archive's objects, without their directories."""
    try:
        with open(archive, "rb") as file:
            is_thin = file.read(8) == b"!<thin>\n"
            while len(header := file.read(60)) == 60:
                name, size = header[:16].strip(), int(header[48:58])
                names = file.read(size).split(b"\n") if name == b"//" else [name]
                yield from (os.path.basename(os.fsdecode(one.rstrip(b"/"))) for one in names)
                is_stored = not is_thin or name in (b"/", b"/SYM64/")
                file.seek(size % 2 if name == b"//" else (size + size % 2) * is_stored, os.SEEK_CUR)
    except (OSError, ValueError):
        return
