"""What `run` says that it did."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cudashim.compilers.names import LANGUAGE_OF_SUFFIX, is_nvcc
from cudashim.diagnosis.pasting import counted
from cudashim.intercept.tally import kind_of
from cudashim.policy.model import REPAIRS
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.intercept.session import Session
    from cudashim.intercept.tally import Tally
    from cudashim.launch.log import Record

_SECONDS_FOR_READING = 0.3
_DETAILS_OF_A_RULE = 3


def summary(machine: Machine, session: Session, is_dry: bool) -> Iterator[str]:
    machine = Machine(machine.environ, machine.cwd)  # The build has changed what the caller's Machine remembers.
    tally = session.tally
    fixed = _fixed(machine, tally)
    rules: Counter[str] = Counter()
    for (_, names, _), count in fixed.items():
        rules.update(dict.fromkeys(names, count))
    compiles, links = (
        sum(count for (what, *_), count in fixed.items() if what == kind) for kind in ("compile", "link")
    )
    verb = "would be fixed" if is_dry else "fixed"
    line = f"{counted(tally.compiles, 'compile')} seen, {compiles} {verb}" if tally.compiles else "no compile was seen"
    line += f", {counted(links, 'link')} {verb}" if links else ""
    yield line + (f" ({', '.join(f'{rule}: {count}' for rule, count in rules.most_common())})" if rules else "")

    for rule in (rule for rule in rules if rule in REPAIRS or is_dry):
        fixes = [fix for (name, _), fix in tally.examples.items() if name == rule][:_DETAILS_OF_A_RULE]
        yield from (
            f"{rule}: {fix['path'] + ' ' if fix['action'] in ('order', 'add') else ''}{fix['detail']}" for fix in fixes
        )
    yield from tally.warnings
    for compiler, sources in session.escaped.items():
        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        language = "cuda" if is_nvcc(compiler) else LANGUAGE_OF_SUFFIX[sources[0].rpartition(".")[2]]
        setting = f"-DCMAKE_{language.upper().replace('+', 'X')}_COMPILER_LAUNCHER=cudashim"
        yield (
            f"{compiler} escaped the hook, compiling {os.path.basename(sources[0])}{more};"
            f" have the build call `cudashim {compiler}` (CMake: {setting})"
        )
    if tally.cmake_probes and not is_dry:
        from cudashim.diagnosis.new_trees import unfixed_outside_run

        yield from unfixed_outside_run(machine, tally, bool(rules))


def _fixed(machine: Machine, tally: Tally) -> Counter[tuple[str, tuple[str, ...], bool]]:
    """Count the calls whose outcome changed: an edit to the search order matters only for a source that meets it.

    There is time to read only some sources. Of the rest, a new order counts and an added directory does not.
    """
    fixed = Counter({kind: count for kind, count in tally.edited.items() if not kind[-1]})
    deadline = time.monotonic() + _SECONDS_FOR_READING
    for record in tally.header_fixes:
        mattered = meets_a_change(Machine(machine.environ, record["cwd"], machine), record, deadline)
        if mattered is not None:
            kind = kind_of(record)
            fixed[kind] += int(mattered) - int(not kind[-1])
    return +fixed


def meets_a_change(machine: Machine, record: Record, deadline: float) -> bool | None:
    """Tell whether a compile includes a header that now resolves anew; None if that cannot be told."""
    from cudashim.plan.includes import Walk

    changed, sources = set(record["changed"]), record["sources"]
    if not changed:
        return False
    if time.monotonic() > deadline or not all(map(machine.is_file, sources)):
        return None
    first = [*record["included"], *(["cuda_runtime.h"] if any(source.endswith(".cu") for source in sources) else [])]
    for include in Walk(machine, record["searched"], record["command"]).includes(sources, first):
        if include.header.partition("/")[0] in changed:
            return True
        if not include.header or time.monotonic() > deadline:
            return None
    return False
