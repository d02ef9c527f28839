"""Sorting the directories of a search order into the groups that policies speak of."""

from __future__ import annotations

import os

from cudashim.parse.command import BUILT_IN
from cudashim.policy.globs import matches_any
from cudashim.search.cuda_names import CCCL, MARKERS, is_cuda_name
from cudashim.search.environments import PROJECT_FILES, environment_prefix, wheel_package
from cudashim.toolchain.versions import cccl_versions, declared_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.command import Command
    from cudashim.policy.model import Policy
    from cudashim.search.order import Directory
    from cudashim.store.machine import Machine
    from cudashim.toolchain.toolchain import Toolchain
    from cudashim.toolchain.toolkit import Toolkit

_STDLIB = frozenset(["cstdlib", "iostream"])
# In CCCL's own repository, and in copies such as CuPy's, each part has its own include directory.
_SEPARATE_PARTS = {"cub": "cub", "thrust": "thrust", "libcu++": "libcudacxx"}
_LIBC = frozenset(["stdlib.h", "stdio.h"])


class Classifier:
    """Groups for the directories of one command."""

    def __init__(
        self, machine: Machine, command: Command, toolchain: Toolchain, toolkit: Toolkit | None, policy: Policy
    ) -> None:
        self._machine = machine
        self._toolkit = toolkit
        self._policy = policy
        self._sources = [os.path.dirname(machine.absolute(source.value)) for source in command.sources]
        # What helps one language breaks another, and flags apply to all sources of a command.
        self._language = command.language if len(command.languages) == 1 else ""
        includes = toolkit.includes if toolkit else []
        self._toolkit_identities = set(map(machine.identity, includes))
        self._cuda_names = MARKERS.union(
            name for path in includes for name in machine.names(path) if is_cuda_name(name)
        )
        self._asked = self._cuda_names | _STDLIB | _LIBC
        built_in = [path for path, rank, _ in toolchain.host.implicit if rank[0] == BUILT_IN]
        self._built_in = set(map(machine.identity, built_in))
        self._wrappers = {machine.identity(path) for path in built_in if path.endswith("/cuda_wrappers")}

    def classify(self, directory: Directory) -> None:
        names = self._machine.among(directory.path, self._asked)
        directory.cuda_names = names & self._cuda_names
        if names & CCCL and self._is_toolkits_second_cccl(directory):
            directory.cuda_names -= CCCL
        directory.groups = self._built_in_groups(directory, names)
        if self._policy.groups:
            spellings = [os.path.normpath(self._machine.absolute(directory.path)), self._machine.real(directory.path)]
            own = [name for name, globs in self._policy.groups.items() if matches_any(globs, spellings)]
            directory.groups = own + [group for group in directory.groups if not own or group != "project"]

    def _built_in_groups(self, directory: Directory, names: frozenset[str]) -> list[str]:
        built_in = directory.identity in self._built_in
        libc = ["libc"] if built_in and names >= _LIBC and not names >= _STDLIB else []
        if directory.identity in self._toolkit_identities:
            return ["toolkit", *libc]
        if directory.identity in self._wrappers:
            return ["cuda_wrappers" if self._language == "cuda" else "system"]
        if names >= _STDLIB and self._language in ("c++", "cuda"):
            return ["stdlib"]
        holder = "env" if self._is_environment(directory) else "system" if built_in else ""
        if names & CCCL and (self._is_upgrade(directory.path) or (not holder and self._in_project(directory.path))):
            return ["vendored", *filter(None, [holder]), *libc]
        return [holder or "project", *libc]

    def _is_toolkits_second_cccl(self, directory: Directory) -> bool:
        """conda's toolkit has its CCCL twice, in `targets` and in the prefix's `include`, with small differences."""
        toolkit, machine = self._toolkit, self._machine
        return (
            toolkit is not None
            and directory.identity not in self._toolkit_identities
            and directory.identity == machine.identity(f"{toolkit.root}/include")
            and cccl_versions(machine, directory.path) == cccl_versions(machine, toolkit.cccl)
        )

    def _is_environment(self, directory: Directory) -> bool:
        # Checking every directory's surroundings at each compile would cost more than it could ever change.
        machine = self._machine if directory.cuda_names else self._machine.unwatched()
        if environment_prefix(machine, directory.path) is not None:
            return True
        package = wheel_package(self._machine, directory.path) if directory.cuda_names else None
        # A package that compiles its own sources at run time is the project.
        return package is not None and not any(f"{folder}/".startswith(f"{package}/") for folder in self._sources)

    def _in_project(self, folder: str) -> bool:
        machine = self._machine
        if not any(cccl_versions(machine, folder)):
            return False  # Just a directory named `cuda`.
        above = set(machine.ancestors(machine.real(folder)))
        for start in map(machine.real, [*self._sources, machine.cwd]):
            shared = [path for path in machine.ancestors(start) if path in above]
            if start in above or any(machine.among(path, PROJECT_FILES) for path in shared):
                return True
        return False

    def _is_upgrade(self, folder: str) -> bool:
        return self._toolkit is not None and is_chosen_upgrade(self._machine, folder, self._toolkit)


def is_chosen_upgrade(machine: Machine, folder: str, toolkit: Toolkit) -> bool:
    """Whether a CCCL is complete, newer than the toolkit's, supports it, and is not part of another toolkit."""
    versions = _release_versions(machine, folder)
    version = versions.pop()
    if versions or not version or version <= toolkit.cccl_version:
        return False
    # Each major CCCL supports the CUDA release that introduced it (2 with 12, 3 with 13) and the one before.
    if toolkit.version and toolkit.version[0] < version[0] + 9:
        return False
    base = os.path.dirname(machine.real(folder).removesuffix("/cccl"))
    beside = ["include", f"targets/{os.uname().machine}-linux/include", "targets/sbsa-linux/include"]
    runtimes = [folder, *(f"{base}/{path}" for path in beside), f"{base}/../cuda_runtime/include"]
    return all(declared_version(machine, path, "runtime") in ((), toolkit.version) for path in runtimes)


def _release_versions(machine: Machine, folder: str) -> set[tuple[int, ...]]:
    """Those of CUB, Thrust and libcu++, in this directory or in its siblings."""
    versions = set(cccl_versions(machine, folder))
    root, name = os.path.split(machine.real(folder).removesuffix("/include"))
    if () not in versions or name not in _SEPARATE_PARTS.values():
        return versions
    return {
        declared_version(machine, f"{root}/{name}", part) or declared_version(machine, f"{root}/{name}/include", part)
        for part, name in _SEPARATE_PARTS.items()
    }
