"""The -I options with which NVRTC itself finds the headers that a bundle would hold."""

from __future__ import annotations

import os

from cudashim.compilers import source_text
from cudashim.cuda.names import is_cuda_name
from cudashim.nvrtc.edits import edited, is_edited
from cudashim.nvrtc.folders import Folder, cccl_release
from cudashim.system import views
from cudashim.system.machine import Machine


def include_options(machine: Machine, folders: list[Folder]) -> list[str]:
    release = cccl_release(folders)
    paths = []
    for folder in folders:
        files, links = _edited_tree(machine, folder, release)
        if files or folder.only:
            view = views.describe(machine, folder.path, links, files)
            views.make(machine, view)
            paths.append(view["path"])
        paths += [] if folder.only else [folder.path]
    return [f"-I{path}" for path in paths]


def _edited_tree(machine: Machine, folder: Folder, release: tuple[int, ...]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the edited copies of a directory's CUDA headers, and links to the others.

    `#include "name"` looks beside the including file first, so it finds a copy only if its includer is there too.
    """
    files, links = {}, {}
    pending = sorted(folder.only or filter(is_cuda_name, machine.names(folder.path)))
    for name in pending:
        path = f"{folder.path}/{name}"
        if os.path.isdir(path):
            pending += [f"{name}/{entry}" for entry in sorted(os.listdir(path))]
        elif (folder.cccl or not folder.is_own) and is_edited(name, release):
            files[name] = edited(source_text.read(path), name, release)
        else:
            links[name] = path
    return files, links
