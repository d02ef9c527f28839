"""Writing to the cache, and keeping it within its size. A failure here only costs time."""

from __future__ import annotations

import os

from cudashim.system import cache
from cudashim.system.private import make_own_directory, write_atomically

MAX_BYTES = 64 << 20
# Measuring the cache takes a look at each file, so it happens about once for this many bytes written.
_BYTES_BETWEEN_SWEEPS = 1 << 20


def save(key: str, entry: cache.Entry, environ: dict[str, str]) -> None:
    cache.keep_at_hand(key, entry)
    folder = cache.directory(environ)
    data = cache.encode(key, entry)
    try:
        make_own_directory(folder)
        write_atomically(f"{folder}/{_slot_to_write(key, entry, folder)}", data, 0o600)
        if int.from_bytes(os.urandom(4), "big") % _BYTES_BETWEEN_SWEEPS < len(data):
            _sweep(folder)
    except OSError:
        pass


def _slot_to_write(key: str, entry: cache.Entry, folder: str) -> str:
    """An answer for other variables is kept if there is room, so that two shells do not keep evicting each other."""
    names = cache.slots(key)
    for name in names:
        if cache.stamp(f"{folder}/{name}") is None or (cache.stored(key, folder, name) or [None])[-1] == entry[-1]:
            return name
    return names[os.urandom(1)[0] % 2]


def _sweep(folder: str) -> None:
    """Delete the entries that were written longest ago, until the rest fit."""
    stamps = {
        name: stamp for name in cache.listing(folder) if name.isdecimal() and (stamp := cache.stamp(f"{folder}/{name}"))
    }
    room = MAX_BYTES - 8 * _BYTES_BETWEEN_SWEEPS
    for name, (*_, size, _) in sorted(stamps.items(), key=lambda item: -item[1][-1]):
        room -= size
        if room < 0:
            os.unlink(f"{folder}/{name}")
