"""Directories that only this user can write, and files that appear whole or not at all."""

from __future__ import annotations

import os
import stat


def make_own_directory(path: str) -> None:
    """Create a directory. Raises OSError if another user can write to it."""
    existing, missing = _existing_part(path)
    for folder in reversed(missing):
        os.makedirs(folder, 0o700, exist_ok=True)
    _check_own(missing[0] if missing else existing)


def make_private_directory(path: str) -> None:
    """Create a directory that others will use by its path, so that nobody else may be able to replace it."""
    make_own_directory(path)
    check_private(path)


def check_private(path: str) -> None:
    """Raise OSError unless `path` is a private directory, or could be made one."""
    folder, missing = _existing_part(path)
    if not missing:
        _check_own(folder)
    if not os.access(folder, os.W_OK) or not os.statvfs(folder).f_bavail or (missing and os.path.exists(missing[-1])):
        raise PermissionError(f"cannot write to {folder}")
    while not _others_can_replace_entries(os.stat(folder)):
        if folder == "/":
            return
        folder = os.path.dirname(folder)
    raise PermissionError(f"another user can write to {folder}")


def check_may_run(folder: str) -> None:
    """Raise OSError if programs in an existing directory cannot be run."""
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        raise PermissionError(f"{folder} is mounted noexec")


def _existing_part(path: str) -> tuple[str, list[str]]:
    """Return the nearest directory that exists, and those below it that do not, the deepest first."""
    missing = []
    existing = os.path.realpath(path)
    while not os.path.isdir(existing):
        missing.append(existing)
        existing = os.path.dirname(existing)
    return existing, missing


def _check_own(folder: str) -> None:
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"another user can write to {folder}")


def _others_can_replace_entries(status: os.stat_result) -> bool:
    if not trusted_owner(status.st_uid):
        return True
    if status.st_mode & stat.S_ISVTX:
        return False
    return bool(status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and not _personal(status.st_gid)))


def trusted_owner(uid: int) -> bool:
    """Tell whether a uid is this user or root. In a user namespace, root shows as whoever owns `/`."""
    return uid in (0, os.geteuid()) or uid == os.stat("/").st_uid


def _personal(gid: int) -> bool:
    """Tell whether a group is this user's own, as on systems whose umask is 002."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(gid), pwd.getpwuid(os.geteuid())
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}


def scratch_name(path: str) -> str:
    """Return a name beside `path` that no other process, on any machine sharing the directory, will pick."""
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
