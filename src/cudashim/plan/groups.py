"""Sorting the directories of a search order into the groups that policies speak of."""

from __future__ import annotations

import os

from cudashim.compilers.command import BUILT_IN
from cudashim.cuda.environments import PROJECT_FILES, comes_with_a_module, environment_prefix, wheel_package
from cudashim.cuda.names import CCCL, MARKERS, is_cuda_name
from cudashim.cuda.versions import cccl_version, cccl_versions, declared_version
from cudashim.policy.globs import matches_any
from cudashim.policy.model import CUDA_SCOPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from cudashim.compilers.command import Command
    from cudashim.compilers.driver import Toolchain
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.plan.order import Directory
    from cudashim.policy.model import Policy
    from cudashim.system.machine import Machine

_HOLDERS = frozenset(["env", "project", "system"])
_STDLIB = frozenset(["cstdlib", "iostream"])
_LIBC = frozenset(["stdlib.h", "stdio.h"])
_OF_ANOTHER_COMPILER = frozenset(["bits", "gnu-versions.h", "_cplus_macros.h", "stdarg.h", "xmmintrin.h", "math.h"])
# Where the other parts of one CCCL may be, from the directory of any part: as in its repository, in CuPy and in RAPIDS.
_PLACES_OF_PARTS = {
    "cub": (".", "../cub", "../../cub", "..", "../.."),
    "thrust": (".", "../thrust", "../../thrust", "..", "../.."),
    "libcu++": (
        ".",
        "libcudacxx",
        "libcudacxx/include",
        "../libcudacxx",
        "../libcudacxx/include",
        "../../libcudacxx/include",
    ),
}


class Classifier:
    """Groups for the directories of one compile."""

    def __init__(
        self,
        machine: Machine,
        sources: list[str],
        toolkit: Toolkit | None,
        policy: Policy,
        command: Command | None = None,
        toolchain: Toolchain | None = None,
        keeps_stray: bool = False,
    ) -> None:
        self._keeps_stray = keeps_stray
        self._machine = machine
        self._toolkit = toolkit
        self._policy = policy
        # Finding an environment takes time. Where it has no CUDA headers, only a rule about whole directories cares.
        whole = (rule.first | rule.then | rule.exempt for rule in policy.orders if rule.headers not in CUDA_SCOPES)
        self._tells_environments = not machine.only_launches or any(groups & _HOLDERS for groups in whole)
        self._sources = [os.path.dirname(machine.absolute(source)) for source in sources]
        # What helps one language breaks another, and flags apply to all sources of a command.
        self._language = command.language if command and len(command.languages) == 1 else ""
        includes = toolkit.includes if toolkit else []
        self._toolkit_identities = set(map(machine.identity, includes))
        own_names = (name for path in includes for name in machine.names(path) if is_cuda_name(name))
        self._cuda_names = MARKERS.union(own_names)
        self._asked = self._cuda_names | _STDLIB | _LIBC | _OF_ANOTHER_COMPILER
        # The directories that the command names and that look like another C library's or another compiler's own.
        self.foreign: list[Directory] = []
        built_in = [path for path, rank, _ in toolchain.host.implicit if rank[0] == BUILT_IN] if toolchain else []
        self._built_in = set(map(machine.identity, built_in))
        self._wrappers = {machine.identity(path) for path in built_in if path.endswith("/cuda_wrappers")}

    def classify(self, directory: Directory) -> None:
        names = self._machine.among(directory.path, self._asked)
        directory.cuda_names = names & self._cuda_names
        if names & CCCL and self._is_toolkits_second_cccl(directory):
            directory.cuda_names -= CCCL
        directory.groups = self._built_in_groups(directory, names)
        if self._keeps_stray and "toolkit" not in directory.groups:
            directory.cuda_names -= CCCL
        if (
            names & _OF_ANOTHER_COMPILER
            and directory.identity not in self._built_in
            and "stdlib" not in directory.groups
        ):
            self.foreign.append(directory)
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
        holder = "env" if self._is_environment(directory, built_in) else "system" if built_in else ""
        if names & CCCL and (
            self._is_chosen(directory.path) or (not holder and self._has_projects_cccl(directory.path))
        ):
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

    def _is_environment(self, directory: Directory, built_in: bool) -> bool:
        machine, path = self._machine, directory.path
        if not directory.cuda_names:
            return self._tells_environments and environment_prefix(machine, path) is not None
        if environment_prefix(machine, path) is not None:
            return True
        if package := wheel_package(machine, path):
            # A package that compiles its own sources at run time is the project.
            return not any(f"{folder}/".startswith(f"{package}/") for folder in self._sources)
        return not built_in and comes_with_a_module(machine, path) and not self._in_project(path)

    def _has_projects_cccl(self, folder: str) -> bool:
        """A directory that is merely named `cuda` declares no release."""
        return any(cccl_versions(self._machine, folder)) and self._in_project(folder)

    def _in_project(self, folder: str) -> bool:
        machine = self._machine
        above = set(machine.ancestors(machine.real(folder)))
        for start in map(machine.real, [*self._sources, machine.cwd]):
            shared = [path for path in machine.ancestors(start) if path in above]
            if start in above or any(machine.among(path, PROJECT_FILES) for path in shared):
                return True
        return False

    def _is_chosen(self, folder: str) -> bool:
        return self._toolkit is not None and is_chosen_cccl(self._machine, folder, self._toolkit)


def is_chosen_cccl(machine: Machine, folder: str, toolkit: Toolkit) -> bool:
    """Tell whether a directory has part of a CCCL that somebody put there to be used in place of the toolkit's.

    That CCCL is complete and comes with no other release's runtime. Either it is newer than the toolkit's and supports
    that toolkit, or a Python package such as RAPIDS ships it for its own headers, which may work with no other.
    """
    if not cccl_version(machine, folder) and machine.among(folder, frozenset(["cccl"])):
        folder = f"{folder}/cccl"  # CUDA 13's CCCL has a second `nv` in the directory above.
    version = cccl_version(machine, folder)
    if not version or not _is_complete(machine, folder, version):
        return False
    # Each major CCCL supports the CUDA release that introduced it (2 with 12, 3 with 13) and the one before.
    supported = not toolkit.version or toolkit.version[0] >= version[0] + 9
    if not supported or version <= toolkit.cccl_version:
        package = wheel_package(machine, folder)
        if not package or os.path.basename(package) == "nvidia":
            return False
    base = os.path.dirname(machine.real(folder).removesuffix("/cccl"))
    beside = ["include", f"targets/{os.uname().machine}-linux/include", "targets/sbsa-linux/include"]
    runtimes = [folder, *(f"{base}/{path}" for path in beside), f"{base}/../cuda_runtime/include"]
    return all(declared_version(machine, path, "runtime") in ((), toolkit.version) for path in runtimes)


def _is_complete(machine: Machine, folder: str, version: tuple[int, ...]) -> bool:
    """Tell whether CUB, Thrust and libcu++ of one release are all in a directory, or around it."""

    def nearest(part: str, places: Sequence[str]) -> tuple[int, ...]:
        return next(filter(None, (declared_version(machine, f"{folder}/{place}", part) for place in places)), ())

    cub, thrust, libcudacxx = (nearest(part, places) for part, places in _PLACES_OF_PARTS.items())
    # Until the three became one project in 2.2, libcu++ had numbers of its own.
    return (
        cub == thrust
        and version in (cub, libcudacxx)
        and (libcudacxx == cub or (bool(libcudacxx) and (2,) < cub < (2, 2)))
    )
