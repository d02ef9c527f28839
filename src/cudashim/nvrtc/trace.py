"""One run of NVRTC over the skeleton, and what it tells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cudashim.compilers.source_text import header_name
from cudashim.nvrtc.compiler import Nvrtc
from cudashim.nvrtc.conditions import MAX_NESTING, Group
from cudashim.nvrtc.diagnostics import errors_in
from cudashim.nvrtc.inclusion import Inclusion
from cudashim.nvrtc.search import SearchPath
from cudashim.nvrtc.skeleton import Mark, Skeleton, Steering, marks_in

_SILENCERS = ("-w", "--disable-warnings")
_ERROR_LIMIT = 100
_ERROR_IF_TAKEN = '#ifdef {0}\nstatic_assert(false, "");\n#else\nnamespace {0} {{}}\n#endif\n'


class Failure(NamedTuple):
    inclusion: Inclusion
    directive: int
    reason: str

    @property
    def is_error_directive(self) -> bool:
        return self.reason.startswith("#error ")

    @property
    def summary(self) -> str:
        return f"{self.inclusion.header.place(self.directive)}: {self.reason}"

    def __str__(self) -> str:
        return self.summary + self.inclusion.chain()


@dataclass
class Trace:
    root: Inclusion
    marks: list[Mark]
    failures: list[Failure] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    """These are the #if groups that it reached and that hide includes."""
    is_complete: bool = False


class Tracer:
    def __init__(self, nvrtc: Nvrtc, search: SearchPath, options: Sequence[str]) -> None:
        self._nvrtc = nvrtc
        self._search = search
        self._options = [option for option in options if option not in _SILENCERS]
        self._skeleton = Skeleton(search)

    def trace(self, options: Sequence[str], steering: Steering | None) -> Trace:
        while True:
            source, files = self._skeleton.program(steering)
            log = self._nvrtc.compile(source, [*self._options, *options], headers=files).log
            trace, learned = self._follow(log)
            if not learned:
                return trace

    def built_in(self, names: set[str], architecture: str) -> set[str]:
        """Return those of some names that NVRTC itself declares or defines, as it does `sqrtf` and NULL."""
        options = [option for option in self._options if not option.startswith(("-D", "--define-macro"))]
        found: set[str] = set()
        pending = sorted(names)
        while pending:
            source = "".join(map(_ERROR_IF_TAKEN.format, pending))
            errors = errors_in(self._nvrtc.compile(source, [*options, f"-arch={architecture}"]).log)
            taken = [(error.line - 1) // _ERROR_IF_TAKEN.count("\n") for error in errors]
            found.update(pending[place] for place in taken)
            # NVRTC stops at its hundredth error.
            pending = pending[max(taken) + 1 :] if len(errors) >= _ERROR_LIMIT else []
        return found

    def _follow(self, log: str) -> tuple[Trace, bool]:
        """Return the trace, and whether it met a computed include that the skeleton could not follow yet."""
        current = Inclusion(self._search.source)
        trace = Trace(current, marks_in(log))
        learned, depth = False, 0
        for kind, index, detail in trace.marks:
            header, reason = current.header, ""
            if kind == "enter":
                child = Inclusion(self._search.headers[int(detail)], current, index)
                current.children[index] = child
                current, depth = child, depth + 1
                if depth > MAX_NESTING:
                    trace.failures.append(_at_include(current, f"includes nest more than {MAX_NESTING} deep"))
                    return trace, learned
            elif kind == "leave" and current.parent:
                current, depth = current.parent, depth - 1
            elif kind == "group" and (group := self._skeleton.groups(header)[index]):
                trace.groups.append(group)
            elif kind == "end":
                trace.is_complete = True
            elif kind == "computed" and header_name(detail):
                current.computed[index] = header_name(detail)
                learned |= self._skeleton.learn(header, index, header_name(detail))
            else:
                reason = _reason(kind, header.directives[index].operand, detail or current.computed.get(index, ""))
            if reason:
                trace.failures.append(Failure(current, index, reason))
        if not trace.is_complete:
            errors = errors_in(log)
            trace.failures.append(_at_include(current, errors[-1].message if errors else log.strip()))
        return trace, learned


def _at_include(inclusion: Inclusion, reason: str) -> Failure:
    return Failure(inclusion.parent or inclusion, inclusion.index, reason)


def _reason(kind: str, operand: str, expansion: str) -> str:
    if kind == "error":
        return f"#error {operand}"
    if kind == "computed":
        return f"cannot tell which header {operand} names; define it with -D"
    if kind == "unanswerable":
        return f"cannot answer __has_include({expansion}); write the header's name there"
    return f"{header_name(operand) or expansion} is missing, or exists only for the host"
