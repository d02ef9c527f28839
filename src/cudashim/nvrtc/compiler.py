"""Calling libnvrtc through ctypes."""

from __future__ import annotations

import ctypes
import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cudashim.compilers.source_text import encode
from cudashim.nvrtc.child import in_child
from cudashim.system.errors import UsageError

_SUCCESS = 0
_INVALID_OPTION = 5


class Compilation(NamedTuple):
    succeeded: bool
    log: str
    ptx: str


class Nvrtc:
    """Compiles with the libnvrtc at a given path."""

    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path)
            major, minor = ctypes.c_int(), ctypes.c_int()
            self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
            self.version = (major.value, minor.value)
            # NVRTC opens this by bare name, and not every build of it has a RUNPATH.
            beside = glob.escape(os.path.dirname(path))
            for builtins in glob.glob(f"{beside}/libnvrtc-builtins.so.{major.value}.{minor.value}"):
                ctypes.CDLL(builtins)
        except (OSError, AttributeError) as error:
            raise UsageError(f"cannot load NVRTC: {error}") from error

    @property
    def architectures(self) -> list[int]:
        """Return the compute capabilities that it knows, oldest first."""
        count = ctypes.c_int()
        self._library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        self._library.nvrtcGetSupportedArchs(numbers)
        return sorted(numbers)

    def compile(
        self, source: str, options: Sequence[str], name: str = "bundle", headers: Mapping[str, str] | None = None
    ) -> Compilation:
        # NVRTC 12.1 can crash in a compile that follows a failed one in the same process.
        status, log, ptx = in_child("NVRTC", lambda: self._compile(source, options, name, headers or {}))
        if status == _INVALID_OPTION:
            raise UsageError(f"NVRTC refuses the options {' '.join(options)}: {log.strip()}")
        return Compilation(status == _SUCCESS, log, ptx)

    def _compile(
        self, source: str, options: Sequence[str], name: str, headers: Mapping[str, str]
    ) -> tuple[int, str, str]:
        program = ctypes.c_void_p()
        texts, names = _strings(headers.values()), _strings(headers)
        self._library.nvrtcCreateProgram(ctypes.byref(program), encode(source), encode(name), len(names), texts, names)
        status = self._library.nvrtcCompileProgram(program, len(options), _strings(options))
        return status, self._fetch(program, "ProgramLog"), self._fetch(program, "PTX") if status == _SUCCESS else ""

    def _fetch(self, program: ctypes.c_void_p, what: str) -> str:
        size = ctypes.c_size_t()
        self._library[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        self._library[f"nvrtcGet{what}"](program, buffer)
        return buffer.value.decode(errors="surrogateescape")


def _strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [encode(text) for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)
