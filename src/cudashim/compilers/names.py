"""What the names of programs and files say about them."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Language
    from cudashim.compilers.driver import Driver

# A compiler's name, less any target and version -> the module of this folder that has its DRIVER.
DRIVER_OF_NAME = {
    "nvcc": "nvcc",
    **dict.fromkeys(["clang", "clang++"], "clang"),
    **dict.fromkeys(["gcc", "g++", "cc", "c++", "cpp"], "gcc"),
}
CACHES = ("ccache", "sccache")
WRAPPERS = (*CACHES, "distcc", "icecc")
_CXX_SUFFIXES = "cc cp cpp cxx c++ C CC CPP CXX cppm ccm cxxm c++m ixx hh hp hpp hxx h++ H HPP tcc"
LANGUAGE_OF_SUFFIX: dict[str, Language] = {"c": "c", "h": "c", "S": "c", "sx": "c", "cu": "cuda"}
for _suffix in _CXX_SUFFIXES.split():
    LANGUAGE_OF_SUFFIX[_suffix] = "c++"


def stem_of(path: str) -> str:
    """Return "g++" for `g++-12` and `x86_64-conda-linux-gnu-g++`, and "ar" for `gcc-ar`."""
    parts = os.path.basename(path).split("-")
    while len(parts) > 1 and (parts[-1].replace(".", "").isdecimal() or parts[-1] in ("posix", "win32")):
        parts.pop()
    return parts[-1]


def is_compiler(path: str) -> bool:
    return stem_of(path) in DRIVER_OF_NAME


def is_nvcc(path: str) -> bool:
    return stem_of(path) == "nvcc"


def driver_named(path: str) -> Driver:
    """Return the driver for a compiler's name. Only that one is imported, as each builds a table."""
    stem = "clang" if "clang-cpp" in os.path.basename(path) else stem_of(path)
    driver: Driver = __import__(f"cudashim.compilers.{DRIVER_OF_NAME[stem]}", fromlist=["DRIVER"]).DRIVER
    return driver


def is_nvcc_temporary(source: str) -> bool:
    return os.path.basename(source).startswith("tmpxft")
