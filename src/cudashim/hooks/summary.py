"""What `run` says when the build has ended."""

from __future__ import annotations

import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any

from cudashim.diagnosis.pasting import counted
from cudashim.parse.host import LANGUAGE_OF_SUFFIX
from cudashim.toolchain.lookup import family_of_name

# The diagnosis needs a sample of the compiles, and a large build's whole log would not fit the memory budget.
_KEPT_RECORDS = 100


class Tally:
    """The compiles that went through cudashim."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self.seen = self.fixed = 0
        self.rules: Counter[str] = Counter()
        # (working directory, source) -> whether we only reached it beneath nvcc
        self.sources: dict[tuple[str, str], bool] = {}
        indirect: set[tuple[str, str]] = set()
        first_of_kind: dict[tuple[str, str], dict[str, Any]] = {}
        latest: deque[dict[str, Any]] = deque(maxlen=_KEPT_RECORDS)
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:  # Cut short by a full disk.
                continue
            sources = {(record["cwd"], source) for source in record["sources"]}
            if not sources or (record["beneath"] and sources <= indirect):
                continue
            if record["beneath"]:
                indirect |= sources
            self.sources.update(dict.fromkeys(sources, record["beneath"] == "nvcc"))
            self.seen += 1
            self.fixed += bool(record["rules"])
            self.rules.update(record["rules"])
            latest.append(record)
            if len(first_of_kind) < _KEPT_RECORDS:
                first_of_kind.setdefault((record["cwd"], record["compiler"]), record)
        self.sample = [*(record for record in first_of_kind.values() if record not in latest), *latest]


def summary(tally: Tally, unhooked: dict[tuple[str, str], str], filters_architectures: bool) -> Iterator[str]:
    # A shim beneath a compiler may still have fixed the headers. It is too late there for architectures.
    escaped: dict[str, list[str]] = {}
    for (cwd, source), compiler in unhooked.items():
        if (cwd, source) not in tally.sources or (filters_architectures and tally.sources[cwd, source]):
            escaped.setdefault(compiler, []).append(source)

    if tally.seen:
        rules = ", ".join(f"{rule}: {count}" for rule, count in tally.rules.most_common())
        yield f"{counted(tally.seen, 'compile')} seen, {tally.fixed} fixed" + (f" ({rules})" if rules else "")
    else:
        yield "no compile was seen" + ("" if escaped else ": the build had nothing to do, or escaped the hooks")
    for compiler, sources in escaped.items():
        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        remedy = _remedy(compiler, sources[0])
        yield f"{compiler} escaped the hooks, compiling {os.path.basename(sources[0])}{more}; {remedy}"


def _remedy(compiler: str, source: str) -> str:
    language = (
        "cuda" if family_of_name(compiler) == "nvcc" else LANGUAGE_OF_SUFFIX.get(source.rpartition(".")[2], "c++")
    )
    language = language.upper().replace("+", "X")
    return f"have the build call `cudashim {compiler}` (CMake: -DCMAKE_{language}_COMPILER_LAUNCHER=cudashim)"
