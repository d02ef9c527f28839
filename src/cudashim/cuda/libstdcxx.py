"""Whether a Python can load what a compiler builds: the libstdc++ that it loads must have each symbol version."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.compilers.probe import ask

if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_NAME = "libstdc++.so.6"
_LOAD_AND_LIST = f"import ctypes; ctypes.CDLL('{_NAME}'); print(open('/proc/self/maps').read())"
_VERSION = re.compile(rb"\0((?:GLIBCXX_3\.4|CXXABI_1\.3)\.\d+)(?=\0)")
# gcc's major release -> N of the newest GLIBCXX_3.4.N that it may use, from the ABI chapter of libstdc++'s manual
_NEEDED = {7: 24, 8: 25, 9: 28, 10: 28, 11: 29, 12: 30, 13: 32, 14: 33, 15: 34, 16: 35}


def loaded_by(machine: Machine, python: str) -> str | None:
    """Return the libstdc++ that an interpreter gets when a module, such as PyTorch, first needs one."""
    found = re.search(r"/.*/libstdc\+\+\.so\.6.*", ask(machine, [python, "-IS", "-c", _LOAD_AND_LIST])[1])
    return found[0] if found else None


def linked_by(machine: Machine, compiler: str) -> str | None:
    """Return the libstdc++ against which a compiler links."""
    path = ask(machine, [compiler, "-print-file-name=libstdc++.so"])[1].strip()
    return machine.real(path) if path.startswith("/") and machine.is_file(path) else None


def symbol_versions(machine: Machine, path: str) -> set[str]:
    """Return the versions, such as CXXABI_1.3.15, that a libstdc++ defines or another library needs."""
    # They are in the table of dynamic strings, which precedes the code.
    return {name.decode() for name in _VERSION.findall(machine.read(path, 16 << 20))}


def newest_gcc_served(machine: Machine, library: str) -> int:
    """Return the newest major release of gcc whose programs a libstdc++ can run."""
    versions = symbol_versions(machine, library)
    return max((major for major, needed in _NEEDED.items() if f"GLIBCXX_3.4.{needed}" in versions), default=0)
