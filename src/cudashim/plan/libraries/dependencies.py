"""The libraries that a program's libraries need, and that GNU ld does not find.

conda's ld has a sysroot, and so knows none of the system's directories. No ld knows the toolkit's.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.links import Link
    from cudashim.system.machine import Machine

_MAX_DEPTH = 5


def missing_dependencies(
    machine: Machine, link: Link, libraries: list[str], behind_views: list[str], folders: list[str]
) -> dict[str, str]:
    """Return the file in `folders` for each dependency that would fail a link, by asking the linker itself.

    The libraries `behind_views` are opened through a link, from where their own $ORIGIN leads nowhere.
    """
    argv = [*link.linker, *(f"-L{machine.absolute(folder)}" for folder in link.folders), *link.dependency_paths]

    def attempt(inner: Machine) -> dict[str, str]:
        import re
        import tempfile

        from cudashim.compilers.probe import ask

        inner.take_time()
        for path in (*libraries, "/etc/ld.so.conf.d"):
            inner.watch(path)
        found: dict[str, str] = {}
        with tempfile.TemporaryDirectory(prefix="cudashim-probe-") as scratch:

            def linked(path: str, name: str) -> str:
                os.symlink(path, f"{scratch}/{name}")
                return f"{scratch}/{name}"

            inputs = [
                linked(path, str(number)) if path in behind_views else path for number, path in enumerate(libraries)
            ]
            for _ in range(_MAX_DEPTH):
                _, output = ask(inner, [*argv, f"-rpath-link={scratch}", *inputs, "-e0", "-o", f"{scratch}/out"])
                needed = set(re.findall(r"warning: ([^/\s]+), needed by ", output)) - found.keys()
                more = {name: file for name in sorted(needed) if (file := _find(inner, folders, name))}
                if not more or not (found or "undefined reference" in output):
                    break
                found.update(more)
                for name, path in more.items():
                    linked(path, name)
        return found

    variables = list(map(machine.getenv, ("LD_LIBRARY_PATH", "LD_RUN_PATH")))
    relative = machine.cwd if any("=/" not in path for path in link.dependency_paths) else ""
    return machine.cached(("dependencies", argv, libraries, behind_views, folders, variables, relative), attempt)


def _find(machine: Machine, folders: list[str], name: str) -> str | None:
    # The driver's stub lacks the version in its name.
    candidates = [f"{folder}/{name}" for folder in folders]
    candidates += [f"{folder}/{name.partition('.so')[0]}.so" for folder in folders if folder.endswith("/stubs")]
    return next(map(machine.real, filter(machine.is_file, candidates)), None)
