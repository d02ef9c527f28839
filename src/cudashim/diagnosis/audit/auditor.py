"""From the dependency data of a tree to a verdict on each object."""

from __future__ import annotations

import os
import sys
from collections import Counter
from typing import TYPE_CHECKING

from cudashim.cuda.ambient import ambient_toolkit, configured_toolkit
from cudashim.diagnosis.audit.build_files import Builds
from cudashim.diagnosis.audit.changes import Changes, remade
from cudashim.diagnosis.audit.depfiles import DepfileReader
from cudashim.diagnosis.audit.ninja_deps import read_ninja_deps
from cudashim.diagnosis.audit.origins import GONE, STRAY, UNJUDGED, Origins
from cudashim.diagnosis.audit.placing import is_inside, physical, placed
from cudashim.diagnosis.audit.precompiled import read_precompiled
from cudashim.diagnosis.audit.records import SYSTEM_HEADER, VANISHED, Catalogue
from cudashim.diagnosis.audit.result import Audit, Judged
from cudashim.diagnosis.audit.toolkits import Evidence, Witness
from cudashim.diagnosis.audit.tree import objects_behind
from cudashim.intercept.ledger import Ledger

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from cudashim.diagnosis.audit.build_files import Build
    from cudashim.diagnosis.audit.records import Record
    from cudashim.diagnosis.audit.tree import Tree
    from cudashim.system.machine import Machine


def audit(machine: Machine, tree: Tree, advance: Callable[[int], None] = lambda size: None) -> Audit:
    """`advance` is told of each stretch of the tree's data files that has been read."""
    auditor = Auditor(machine, tree.root)
    records = placed(machine, tree, auditor.read(tree, advance))
    present = [record for record in records if os.path.exists(record.output)]
    auditor.result.objects_gone = bool(records) and not present
    auditor.judge(present or records)
    auditor.note_unrecorded(tree, present)
    if not tree.bounded:  # A glance has no time for this.
        auditor.note_outdated(present)
    return auditor.result


class Auditor:
    def __init__(self, machine: Machine, root: str) -> None:
        self._machine = machine
        self._builds = Builds(machine)
        self._origins: dict[str, Origins] = {}
        self.catalogue = Catalogue(machine)
        self._ledger = Ledger(machine)
        self.result = Audit(root)

    def read(self, tree: Tree, advance: Callable[[int], None]) -> Iterator[Record]:
        """The best data comes last."""
        for path in tree.precompiled:
            if record := read_precompiled(path, self.catalogue):
                yield record
        precompiled = set(tree.precompiled)
        reader = DepfileReader(self._machine, self.catalogue)
        data = sorted(tree.depfiles + tree.ninja_logs, key=lambda path: path in tree.ninja_logs)
        for path in data:
            if path in tree.ninja_logs:
                # With `builddir`, the log is below the directory in which Ninja ran.
                build = self._builds.around(os.path.dirname(path))
                ran_there = build is not None and self._machine.is_file(f"{build.folder}/build.ninja")
                base = build.folder if build and ran_there else os.path.dirname(path)
                records = read_ninja_deps(path, base, self.catalogue, advance)
            else:
                records = reader.read(path)
                advance(os.path.getsize(path))
            yield from (
                record for record in records if record.output not in precompiled or SYSTEM_HEADER in record.headers
            )

    def judge(self, records: list[Record]) -> None:
        result = self.result
        result.objects = len(records)
        witness = Witness(self._machine, self.catalogue)
        users = []
        for record in records:
            build = self._builds.around(os.path.dirname(record.output))
            if SYSTEM_HEADER not in record.headers and (
                record.source.endswith(".cu") or not (build and build.lists_system_headers(record.output))
            ):
                self._note_gap("no-system-headers", record.output)
            if VANISHED in record.headers:
                self._note_gap("header-gone", record.output)
            if any(number > VANISHED for number in record.headers):
                users.append((record, build, *witness.testify(record, build)))

        result.evidence = self._leading([(record, proof) for record, _, proof, _ in users if proof])
        for record, build, proof, guess in users:
            evidence = proof or result.evidence or self._last_resort(build, guess)
            result.judged.append(self._judge_one(record, build, evidence))
        if result.evidence is None:
            guessed = zip((record for record, *_ in users), (entry.evidence for entry in result.judged))
            result.evidence = self._leading([(record, evidence) for record, evidence in guessed if evidence])
        self._conclude()

    def note_outdated(self, records: list[Record]) -> None:
        for record in filter(Changes(self._machine, self.catalogue).outdate, records):
            self._note_gap("header-changed", record.output)
        for output in remade(records):
            self._note_gap("stale-record", output)

    def note_unrecorded(self, tree: Tree, records: list[Record]) -> None:
        machine = self._machine
        recorded = {physical(machine, record.output) for record in records}

        def lacks_record(path: str) -> bool:
            # libtool records a.lo, and compiles a.o and .libs/a.o.
            libtool = path.replace("/.libs/", "/").removesuffix(".o") + ".lo"
            return recorded.isdisjoint(physical(machine, one) for one in (path, libtool))

        for path in filter(lacks_record, tree.objects):
            self._note_gap("no-record", path)
        for link in {machine.real(link): link for link in tree.links if not tree.bounded}.values():
            apart = not is_inside(machine, link, tree.root) and not is_inside(machine, tree.root, link)
            if apart and any(map(lacks_record, objects_behind(link))):
                self._note_gap("linked-directory", link)
        if not self.result.objects and not tree.objects:
            self._note_gap("no-data", tree.root)
        for path in tree.unreadable:
            self._note_gap("unreadable", path)

    def _leading(self, proofs: list[tuple[Record, Evidence]]) -> Evidence | None:
        """The configured toolkit, else that of most CUDA sources, else that of most objects."""
        votes: Counter[str] = Counter()
        evidence: dict[str, Evidence] = {}
        for record, proof in proofs:
            build = self._builds.around(os.path.dirname(record.output))
            chosen = Evidence(build.toolkit, build.file) if build and build.toolkit else proof
            include = self._machine.real(chosen.toolkit.include)
            evidence.setdefault(include, chosen)
            votes[include] += len(proofs) if record.source.endswith(".cu") else 1
        # A tie goes to the newer release.
        winner = max(votes, key=lambda include: (votes[include], evidence[include].toolkit.version), default=None)
        return evidence[winner] if winner else None

    def _last_resort(self, build: Build | None, guess: Evidence | None) -> Evidence | None:
        if toolkit := configured_toolkit(self._machine):
            return Evidence(toolkit, "CUDASHIM_TOOLKIT")
        if build and build.mentioned_toolkit:
            return Evidence(build.mentioned_toolkit, build.file)
        if guess is None and (toolkit := ambient_toolkit(self._machine)):
            return Evidence(toolkit, "this shell, for want of other evidence")
        return guess

    def _judge_one(self, record: Record, build: Build | None, evidence: Evidence | None) -> Judged:
        toolkit = evidence.toolkit if evidence else None
        key = toolkit.include if toolkit else ""
        if key not in self._origins:
            self._origins[key] = Origins(self._machine, self.catalogue, toolkit)
        origins = self._origins[key]
        backwards = record.headers[::-1]
        first = dict(zip(map(origins.__getitem__, backwards), backwards))
        headers = {}
        for origin, number in sorted(first.items(), key=lambda item: item[1]):
            if origin and (settled := origins.settle(origin, record.cwd, record.source)):
                headers[settled] = sys.intern(f"{settled.folder}/{self.catalogue.headers[number].name}")
        if self._ledger.was_built(record.output) and any(one.verdict == STRAY and one.fixable for one in headers):
            read = (self.catalogue.headers[number] for number in record.headers if number > VANISHED)
            if origins.retired.isdisjoint(read):
                headers = {}  # Its depfile is left over from an earlier compile.
        return Judged(record.output, record.source, build, evidence, headers)

    def _conclude(self) -> None:
        result = self.result
        versions: dict[str, tuple[int, ...]] = {}
        for entry in result.judged:
            verdicts = {origin.verdict for origin in entry.headers}
            if GONE in verdicts:
                self._note_gap("header-gone", entry.output)
            if UNJUDGED in verdicts:
                self._note_gap("no-toolkit", entry.output)
            if entry.strays:
                result.stray.append(entry)
            elif entry.evidence and result.evidence:
                pair = entry.evidence.toolkit, result.evidence.toolkit
                versions.update({one.include: one.version for one in pair if one.include not in versions})
                if versions[pair[0].include] != versions[pair[1].include]:
                    result.other_release.append(entry)
        for output in (entry.output for entry in result.wrong if os.path.exists(entry.output)):
            inside = is_inside(self._machine, os.path.dirname(output), result.root)
            (result.rebuild if inside else result.outside).append(output)

    def _note_gap(self, kind: str, path: str) -> None:
        if self._ledger.was_built(path):
            return
        paths = self.result.gaps.setdefault(kind, [])
        if paths[-1:] != [path]:
            paths.append(path)
