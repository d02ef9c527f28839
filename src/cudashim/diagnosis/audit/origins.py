"""Where a CUDA header came from, seen from one toolkit."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from cudashim.compilers.command import FLAG, OWN, SYSTEM, Mention
from cudashim.cuda.names import CCCL
from cudashim.cuda.versions import component_of
from cudashim.diagnosis.audit.records import VANISHED
from cudashim.diagnosis.components import release_of
from cudashim.plan.groups import Classifier
from cudashim.plan.order import Directory
from cudashim.plan.overlap import differ
from cudashim.policy.discovery import load_policy
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.diagnosis.audit.records import Catalogue, Header

TOOLKIT, VENDORED, STRAY, UNJUDGED, GONE = "toolkit", "vendored", "stray", "unjudged", "gone"
_SYSTEM_DIRECTORIES = ("/usr/include", "/usr/local/include")


class Origin(NamedTuple):
    verdict: str
    folder: str
    # Where the folder's links lead.
    real: str
    component: str
    # Such as "CUB 1.16.0", or empty.
    release: str
    # Whether a rule would put the toolkit ahead of it.
    fixable: bool = False


class Origins(dict[int, "Origin | None"]):
    """By the catalogue's number, for the objects of one toolkit. None says that a header is of no concern."""

    def __init__(self, machine: Machine, catalogue: Catalogue, toolkit: Toolkit | None) -> None:
        self._machine = machine
        self._catalogue = catalogue
        self._toolkit = toolkit
        self._includes = toolkit.includes if toolkit else []
        # The headers of a stray CCCL that the toolkit's lacks. They lead into that copy whatever the order is.
        self.retired: set[Header] = set()
        self._by_tree: dict[tuple[str, str], Origin] = {}
        self._settled: dict[tuple[Origin, str, str], Origin | None] = {}

    def __missing__(self, number: int) -> Origin | None:
        origin = self[number] = self._judge(self._catalogue.headers[number]) if number > VANISHED else None
        return origin

    def settle(self, origin: Origin, cwd: str, source: str) -> Origin | None:
        """Whether a copy is stray or chosen depends on the project that used it."""
        if origin.verdict == TOOLKIT:
            return origin
        key = origin, cwd, os.path.dirname(source)
        if key not in self._settled:
            self._settled[key] = self._settle(origin, Machine(self._machine.environ, cwd, self._machine), source)
        return self._settled[key]

    def _judge(self, header: Header) -> Origin | None:
        machine = self._machine
        tree = header.folder, header.name.partition("/")[0]
        if tree not in self._by_tree:
            self._by_tree[tree] = self._judge_tree(*tree)
        origin = self._by_tree[tree]
        if origin.verdict != STRAY:
            return origin
        if not machine.is_file(header.path):
            return origin._replace(verdict=GONE)
        # Neither a faithful copy nor a header that the toolkit lacks has displaced anything.
        rivals = [folder for folder in self._includes if machine.is_file(f"{folder}/{header.name}")]
        if not rivals and tree[1] in CCCL:
            self.retired.add(header)
        return origin if rivals and all(self._differs(one, header) for one in rivals) else None

    def _differs(self, own: str, header: Header) -> bool:
        """A CCCL of the toolkit's own release is left in place, so it is no stray whatever its files hold."""
        tree = header.name.partition("/")[0]
        return all(
            differ(self._machine, own, header.folder, name)
            for name in {tree if tree in CCCL else header.name, header.name}
        )

    def _judge_tree(self, spelled: str, name: str) -> Origin:
        machine = self._machine
        identity = machine.identity(f"{spelled}/{name}")
        component = component_of(name)
        for folder in reversed(self._includes):
            if identity and machine.identity(f"{folder}/{name}") == identity:
                real = machine.real(self._toolkit.cccl if self._toolkit and name in CCCL else folder)
                return Origin(TOOLKIT, real, real, component, release_of(machine, real, name))
        # In a view, or an environment made of links, each entry leads somewhere else.
        real = os.path.dirname(machine.real(f"{spelled}/{name}"))
        folder = machine.tidy(spelled)
        release = release_of(machine, folder, name) or release_of(machine, real, name)
        return Origin(STRAY if self._toolkit else UNJUDGED, folder, real, component, release)

    def _settle(self, origin: Origin, machine: Machine, source: str) -> Origin | None:
        policy = load_policy(machine, [source])
        classifier = Classifier(machine, [source], self._toolkit, policy)
        spelled, real = (
            Directory(Mention(path, (SYSTEM, FLAG, OWN, 0), ""), machine.identity(path))
            for path in (origin.folder, origin.real)
        )
        classifier.classify(spelled)
        classifier.classify(real)
        preferred = {"vendored"}.union(*(rule.first for rule in policy.orders if "toolkit" in rule.then))
        if preferred.intersection(spelled.groups + real.groups):
            return origin._replace(verdict=VENDORED, folder=origin.real)
        fixable = "env" in spelled.groups or origin.folder in _SYSTEM_DIRECTORIES
        # A project may carry NVTX or a driver header. Another release's runtime is never harmless.
        if fixable or origin.component != "runtime" or spelled.cuda_names & {"cuda_runtime_api.h", "crt"}:
            return origin._replace(fixable=fixable)
        return None
