"""Compile a bundle with NVRTC, and tell a fault from a fragment's need of its host program."""

from __future__ import annotations

from collections.abc import Sequence

from cudashim.nvrtc.compiler import Nvrtc
from cudashim.nvrtc.diagnostics import Diagnostic, errors_in
from cudashim.nvrtc.expand import expand
from cudashim.nvrtc.fragments import host_would_cure, undefined_names
from cudashim.nvrtc.host_macros import HostMacros
from cudashim.nvrtc.inclusion import Inclusion
from cudashim.nvrtc.search import SearchPath
from cudashim.system.errors import CudashimError

_ERRORS_SHOWN = 5
_NAMES_SHOWN = 8


class Checker:
    def __init__(
        self, nvrtc: Nvrtc, search: SearchPath, root: Inclusion, macros: HostMacros, options: Sequence[str]
    ) -> None:
        self._macros = macros
        self._nvrtc = nvrtc
        self._search = search
        self._root = root
        self._options = options

    def check(self, bundle: str, architectures: Sequence[str], kind: str | None) -> list[str]:
        """Return notes, or raise if the bundle cannot work. `kind` is "whole", "fragment", or None to find out."""
        notes = []
        for architecture in architectures:
            log = "" if kind == "fragment" else self._failure(bundle, architecture)
            if log or kind == "fragment":
                self._check_libraries(architecture)
            if log:
                errors = errors_in(log)
                if kind == "whole" or not errors or not host_would_cure(errors, self._search):
                    hint = "\nIf the host program completes this source, pass --fragment." if not kind else ""
                    source = self._search.source.label
                    raise CudashimError(f"{source} does not compile for {architecture}:\n{self._report(log)}{hint}")
                notes.append(self._fragment_note(errors))
                kind = "fragment"
        return notes

    def _check_libraries(self, architecture: str) -> None:
        log = self._failure(expand(self._root, self._search, self._macros, own_code=False), architecture)
        errors = errors_in(log)
        libraries = {header.label for header in self._search.headers if header.is_library}
        if culprit := next((error for error in errors if error.file in libraries), None):
            raise CudashimError(f"{culprit.file} cannot work on the device ({architecture}):\n{self._shown(culprit)}")

    def _failure(self, source: str, architecture: str) -> str:
        compilation = self._nvrtc.compile(source, [*self._options, f"-arch={architecture}"])
        return "" if compilation.succeeded else compilation.log or "NVRTC gave no reason"

    def _report(self, log: str) -> str:
        return "\n".join(map(self._shown, errors_in(log)[:_ERRORS_SHOWN])) or log.strip()

    def _shown(self, error: Diagnostic) -> str:
        chains = (inclusion.chain() for inclusion in self._root.walk() if inclusion.header.label == error.file)
        return error.text + next(chains, "")

    def _fragment_note(self, errors: list[Diagnostic]) -> str:
        names = undefined_names(errors)
        listed = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
        needs = f"\nUndefined here: {listed}" if names else ""
        return (
            f"{self._search.source.label} does not compile alone, so it is bundled as a fragment "
            f"and only its CUDA headers are checked:\n{self._shown(errors[0])}{needs}"
        )
