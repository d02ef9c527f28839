"""Which host compilers a toolkit accepts, and which are installed."""

from __future__ import annotations

import os

from cudashim.compilers.facts import host_facts
from cudashim.compilers.lookup import compiler_in, find_compiler, path_directories
from cudashim.compilers.names import is_nvcc, stem_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.facts import HostFacts
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.system.machine import Machine

# driver -> the test in crt/host_config.h that refuses its newer releases
_LIMITS = {
    "gcc": r"^#\s*if __GNUC__ (>=?) (\d+)\s*$",
    "clang": r"^#\s*if \(__clang_major__ (>=?) +(\d+)\).*\s+#error -- unsupported clang",
}
# Red Hat's other compilers are in /opt/rh/NAME/root.
_COLLECTIONS = "/opt/rh"


def newest_accepted(machine: Machine, toolkit: Toolkit) -> dict[str, int]:
    """Return the newest major release of gcc and of clang that a toolkit accepts, as its own header says."""
    header = f"{machine.absolute(toolkit.include)}/crt/host_config.h"

    def read(inner: Machine) -> dict[str, int]:
        import re

        tests = {name: re.search(pattern, inner.text(header), re.M) for name, pattern in _LIMITS.items()}
        return {name: int(test[2]) - (test[1] == ">=") for name, test in tests.items() if test}

    return machine.cached(("host limits", header), read)


def is_refused(machine: Machine, toolkit: Toolkit, host: HostFacts) -> bool:
    newest = newest_accepted(machine, toolkit).get(host.driver.name)
    return newest is not None and host.version[:1] > (newest,)


def host_compilers(machine: Machine) -> dict[str, list[str]]:
    """Return each C++ compiler in reach, with the variables and names by which a build comes to it."""
    from cudashim.cuda.finder import downloads

    sightings = [(compiler_in(machine, name), f"${name}") for name in ("CUDACXX", "CUDAHOSTCXX", "CXX")]
    sightings += [(found.path, name) for name in ("c++", "g++", "clang++") if (found := find_compiler(machine, name))]
    collections = [f"{_COLLECTIONS}/{name}/root/usr/bin" for name in sorted(machine.names(_COLLECTIONS))]
    for folder in [
        *path_directories(machine),
        "/usr/bin",
        *collections,
        *(f"{path}/bin" for path in downloads(machine)),
    ]:
        names = sorted(name for name in machine.names(folder) if stem_of(name) in ("g++", "clang++"))
        sightings += [(found.path, name) for name in names if (found := find_compiler(machine, f"{folder}/{name}"))]
    compilers: dict[object, tuple[str, list[str]]] = {}
    for path, how in sightings:
        if path and not is_nvcc(path) and machine.is_program(path):
            ways = compilers.setdefault(machine.identity(path), (machine.absolute(path), []))[1]
            ways += [how] * (how not in ways)
    return dict(compilers.values())


def accepted_compilers(machine: Machine, toolkit: Toolkit, processor: str = "") -> list[tuple[str, HostFacts]]:
    """Return the installed compilers for a processor that a toolkit accepts: gcc before clang, the newest first."""
    limits = newest_accepted(machine, toolkit)
    probed = [(path, host_facts(machine, path, "c++", [])) for path in host_compilers(machine)]
    fitting = [
        (path, facts)
        for path, facts in probed
        if facts.processor == (processor or os.uname().machine) and facts.driver.name in limits
        if facts.version and not is_refused(machine, toolkit, facts) and has_cxx_library(machine, facts)
    ]
    return sorted(fitting, key=lambda item: (item[1].driver.name == "gcc", item[1].version), reverse=True)


def c_compiler_beside(cxx: str) -> str:
    folder, name = os.path.split(cxx)
    return os.path.join(folder, name.replace("clang++", "clang").replace("g++", "gcc").replace("c++", "cc"))


def has_cxx_library(machine: Machine, host: HostFacts) -> bool:
    return any(machine.is_file(f"{path}/cstdlib") for path, _, _ in host.implicit)
