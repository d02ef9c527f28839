"""Directories that only this user can write, and files that appear whole or not at all."""

from __future__ import annotations

import os
import stat


def make_own_directory(path: str) -> None:
    """Create a directory. Raises OSError if another user can write to it."""
    missing = []
    existing = os.path.realpath(path)
    while not os.path.isdir(existing):
        missing.append(existing)
        existing = os.path.dirname(existing)
    for folder in reversed(missing):
        os.makedirs(folder, 0o700, exist_ok=True)
    folder = os.path.realpath(path)
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"another user can write to {folder}")


def make_private_directory(path: str) -> None:
    """Like `make_own_directory`, for one that others will use by its path: nobody else may be able to replace it."""
    make_own_directory(path)
    folder = os.path.realpath(path)
    while folder != "/":
        folder = os.path.dirname(folder)
        if _others_can_replace_entries(os.stat(folder)):
            raise PermissionError(f"another user can write to {folder}")


def _others_can_replace_entries(status: os.stat_result) -> bool:
    if not trusted_owner(status.st_uid):
        return True
    if status.st_mode & stat.S_ISVTX:
        return False
    return bool(status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and not _personal(status.st_gid)))


def trusted_owner(uid: int) -> bool:
    """This user or root. In a user namespace, root shows as whoever owns `/`."""
    return uid in (0, os.geteuid()) or uid == os.stat("/").st_uid


def _personal(gid: int) -> bool:
    """Whether a group is this user's own, as on systems whose umask is 002."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(gid), pwd.getpwuid(os.geteuid())
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}


def scratch_name(path: str) -> str:
    """A name beside `path` that no other process, on any machine sharing the directory, will pick."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.urandom(8).hex()}")


def write_atomically(path: str, data: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step. On failure the old file stays and nothing is left behind."""
    scratch = scratch_name(path)
    descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(scratch, path)
    except BaseException:
        os.unlink(scratch)
        raise
