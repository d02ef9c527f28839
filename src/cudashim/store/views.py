"""A view is a directory that shows only some entries of another."""

from __future__ import annotations

import os

from cudashim.store.artifacts import digest, ensure_file, ensure_link, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

_SOURCE_LINK = ".cudashim-source"
# What a system header includes is a system header too.
_FORWARDER = '#pragma GCC system_header\n#include "{}"\n'


def view(machine: Machine, folder: str, names: list[str], quiet: list[str]) -> str:
    """Entries are symlinks. Those in `quiet` are forwarding headers instead, which give no warnings even by -I."""
    source = machine.real(folder)
    quiet = [] if {'"', "\n"} & set(source) else quiet

    def make(inner: Machine) -> str:
        files = [file for name in quiet for file in _files(inner, source, name)]

        def fill(path: str) -> None:
            ensure_link(f"{path}/{_SOURCE_LINK}", source)
            for name in set(names) - set(quiet):
                ensure_link(f"{path}/{name}", f"{source}/{name}")
            for file in files:
                os.makedirs(os.path.dirname(f"{path}/{file}"), 0o700, exist_ok=True)
                ensure_file(f"{path}/{file}", os.fsencode(_FORWARDER.format(f"{source}/{file}")))

        return place(inner, f"views/{digest((source, names, files))}", fill)

    return machine.cached(("view", source, names, quiet), make)


def behind_view(machine: Machine, folder: str) -> str:
    """The directory that a view shows; any other directory as it is."""
    link = f"{folder}/{_SOURCE_LINK}"
    return machine.real(link) if machine.is_dir(link) else folder


def _files(machine: Machine, source: str, name: str) -> list[str]:
    machine.watch(f"{source}/{name}")
    walk = os.walk(f"{source}/{name}", followlinks=True)
    return sorted(f"{folder}/{file}"[len(source) + 1 :] for folder, _, files in walk for file in files) or [name]
