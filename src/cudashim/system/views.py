"""A view is a directory of ours that shows some entries of another. Planning describes it, and `make` writes it."""

from __future__ import annotations

import os

from cudashim.system.artifacts import data_directory, digest, ensure_file, ensure_link
from cudashim.system.errors import CudashimError
from cudashim.system.private import make_private_directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from cudashim.system.machine import Machine

    class View(TypedDict):
        path: str
        # By their paths within the view: the targets of its symlinks, and the contents of its files.
        links: dict[str, str]
        files: dict[str, str]


_SOURCE_LINK = ".cudashim-source"


def describe(machine: Machine, source: str, links: dict[str, str], files: dict[str, str]) -> View:
    """Return a view of the directory `source`, or of none if that is empty. Its path follows from its contents."""
    links = {_SOURCE_LINK: source, **links} if source else links
    return {"path": f"{data_directory(machine)}/views/{digest((links, files))}", "links": links, "files": files}


def make(machine: Machine, view: View) -> None:
    """Write a view unless it is whole already. What `machine` caches afterwards holds only while it stays whole."""

    def write_and_watch(inner: Machine) -> None:
        if len(view["files"]) > 10:
            inner.take_time()
        for folder in write(view):
            inner.watch(f"{folder}/.")  # By a spelling that no look from before the writing has used.

    machine.cached(("view", view["path"]), write_and_watch)


def write(view: View) -> set[str]:
    """Write a view, and return its directories."""
    path = view["path"]
    folders = {os.path.dirname(f"{path}/{name}") for name in (*view["links"], *view["files"])}
    try:
        make_private_directory(path)
        for folder in folders:
            os.makedirs(folder, 0o700, exist_ok=True)
        for name, target in view["links"].items():
            ensure_link(f"{path}/{name}", target)
        for name, text in view["files"].items():
            ensure_file(f"{path}/{name}", os.fsencode(text))
    except OSError as error:
        raise CudashimError(f"cannot write {path}: {error.strerror or error}; set XDG_DATA_HOME") from error
    return {path, *folders}


def behind_view(machine: Machine, folder: str) -> str:
    """Return the directory that a view shows. Any other directory is returned as it is."""
    link = f"{folder}/{_SOURCE_LINK}"
    return machine.real(link) if machine.is_dir(link) else folder
