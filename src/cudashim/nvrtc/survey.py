"""Every include that a compile of the source may take, whatever its architecture and run-time macros."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudashim.nvrtc.conditions import Group
from cudashim.nvrtc.inclusion import Inclusion
from cudashim.nvrtc.skeleton import Steering
from cudashim.nvrtc.trace import Failure, Trace, Tracer
from cudashim.system.errors import CudashimError

MAX_BRANCHES = 200


@dataclass
class Survey:
    root: Inclusion
    architectures: list[str]
    """These are the architectures that the headers accept."""
    notes: list[str] = field(default_factory=list)


class Surveyor:
    def __init__(self, tracer: Tracer, architectures: Sequence[str], all_required: bool) -> None:
        """Unless `all_required`, the architectures are a range, oldest first, of which one must work."""
        self._tracer = tracer
        self._architectures = architectures
        self._all_required = all_required

    def survey(self) -> Survey:
        traces = self._sweep(None)
        failed = {name: trace.failures[0] for name, trace in traces.items() if trace.failures}
        for name, failure in reversed(failed.items()):
            # With an #error a header may rule out some of a range, as <cuda/atomic> does the oldest.
            if self._all_required or len(failed) == len(traces) or not failure.is_error_directive:
                culprit = f"\n  when compiling for {name}" if len(failed) < len(traces) else ""
                guarded = any(group.is_up_to_host for group in traces[name].groups)
                hint = "\nIf a macro of the host program rules this out, pass it with -D." if guarded else ""
                raise CudashimError(f"{failure}{culprit}{hint}")
        accepted = [name for name in traces if name not in failed]
        survey = Survey(Inclusion(traces[accepted[0]].root.header), accepted)
        for name in reversed(accepted):
            survey.root.merge(traces[name].root)
        if any(trace.groups for trace in traces.values()):
            self._steer(survey)
        return survey

    def _steer(self, survey: Survey) -> None:
        """Trace each guarded branch alone, so that none relies on another's headers, and then all of them together."""
        pending: deque[tuple[Steering, Group | None, frozenset[Group]]] = deque([({}, None, frozenset())])
        together: dict[Group, int] = {}
        anyway: set[str] = set()
        for _ in range(MAX_BRANCHES + 1):
            if not pending:
                break
            steering, newest, known = pending.popleft()
            traces = self._absorb(survey, steering)
            if not newest:
                anyway = {failure.summary for trace in traces for failure in trace.failures}
            faults = [[failure for failure in trace.failures if failure.summary not in anyway] for trace in traces]
            if not all(faults):
                together = {**steering, **together}
            elif newest and newest.is_up_to_host:
                place = newest.header.place(steering[newest])
                survey.notes.append(f"the branch at {place} will not compile: {faults[-1][0]}")
            reached = dict.fromkeys(group for trace in traces for group in trace.groups)
            now_known = known.union(reached)
            for group in (group for group in reached if group not in known):
                pending += (({**steering, group: branch}, group, now_known) for branch in group.including)
        if pending:
            survey.notes.append(f"more than {MAX_BRANCHES} branches guard includes; choose among the rest with -D")
        if len(together) > 1:
            self._absorb(survey, together)

    def _absorb(self, survey: Survey, steering: Steering) -> list[Trace]:
        traces = list(self._sweep(steering).values())
        for trace in traces:
            for failure in trace.failures:
                _cut(failure)
            if trace.is_complete:
                survey.root.merge(trace.root)
        return traces

    def _sweep(self, steering: Steering | None) -> dict[str, Trace]:
        names = self._architectures
        traces: dict[int, Trace] = {}

        def at(position: int) -> Trace:
            if position not in traces:
                traces[position] = self._tracer.trace([f"-arch={names[position]}"], steering)
            return traces[position]

        def bisect(low: int, high: int) -> None:
            # Headers test for a least architecture, so ends that agree speak for all between them.
            if at(low).marks == at(high).marks:
                traces.update(dict.fromkeys(range(low, high), at(low)))
            elif high - low > 1:
                bisect(low, (low + high) // 2)
                bisect((low + high) // 2, high)

        if not self._all_required:
            bisect(0, len(names) - 1)
        return {name: at(position) for position, name in enumerate(names)}


def _cut(failure: Failure) -> None:
    """Drop the library header that failed, from where the user's own file asked for it."""
    inclusion, index = failure.inclusion, failure.directive
    while inclusion.header.is_library and inclusion.parent:
        inclusion, index = inclusion.parent, inclusion.index
    inclusion.children.pop(index, None)
    inclusion.refusals.setdefault(index, failure.summary)
