"""Where a CUDA header came from, seen from one toolkit."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.audit.records import VANISHED
from cudashim.diagnosis.components import component_of, holder_of, release_of
from cudashim.parse.command import OWN, SYSTEM, Command, Mention
from cudashim.parse.options import INPUT, Option
from cudashim.policy.discovery import load_policy
from cudashim.search.cuda_names import CCCL
from cudashim.search.groups import Classifier
from cudashim.search.order import Directory
from cudashim.search.overlap import differ
from cudashim.store.machine import Machine
from cudashim.toolchain.facts import HostFacts
from cudashim.toolchain.toolchain import Toolchain

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.records import Catalogue, Header
    from cudashim.toolchain.toolkit import Toolkit

TOOLKIT, VENDORED, STRAY, UNJUDGED, GONE = "toolkit", "vendored", "stray", "unjudged", "gone"


class Origin(NamedTuple):
    verdict: str
    folder: str
    component: str
    # Such as "CUB 1.16.0", or empty.
    release: str
    # Whether a rule would put the toolkit ahead of it.
    fixable: bool = False


class Origins(dict[int, "Origin | None"]):
    """By the catalogue's number, for objects of one toolkit and one project. None says a header is of no concern."""

    def __init__(self, machine: Machine, catalogue: Catalogue, toolkit: Toolkit | None, cwd: str, source: str) -> None:
        self._machine = Machine(machine.environ, cwd, machine)
        self._catalogue = catalogue
        self._toolkit = toolkit
        self._includes = toolkit.includes if toolkit else []
        self._source = source
        self._by_tree: dict[tuple[str, str], Origin | None] = {}

    def __missing__(self, number: int) -> Origin | None:
        origin = self[number] = self._judge(self._catalogue.headers[number]) if number > VANISHED else None
        return origin

    def _judge(self, header: Header) -> Origin | None:
        machine = self._machine
        tree = header.folder, header.name.partition("/")[0]
        if tree not in self._by_tree:
            self._by_tree[tree] = self._judge_tree(*tree)
        origin = self._by_tree[tree]
        if origin is None or origin.verdict != STRAY:
            return origin
        if not machine.is_file(header.path):
            return origin._replace(verdict=GONE)
        # Neither a faithful copy nor a header that the toolkit lacks has displaced anything.
        rivals = [folder for folder in self._includes if machine.is_file(f"{folder}/{header.name}")]
        return origin if rivals and all(differ(machine, one, header.folder, header.name) for one in rivals) else None

    def _judge_tree(self, spelled: str, name: str) -> Origin | None:
        machine = self._machine
        # In a view, or an environment made of links, each entry leads somewhere else.
        real = os.path.dirname(machine.real(f"{spelled}/{name}"))
        identity = machine.identity(f"{spelled}/{name}")
        component = component_of(name)
        for folder in self._includes:
            if identity and machine.identity(f"{folder}/{name}") == identity:
                versioned = (self._toolkit.cccl if name in CCCL else folder) if self._toolkit else folder
                return Origin(TOOLKIT, machine.real(versioned), component, release_of(machine, versioned, name))
        folder = os.path.normpath(spelled)
        if machine.identity(folder) != machine.identity(spelled):
            folder = machine.real(spelled)
        release = release_of(machine, folder, name) or release_of(machine, real, name)
        groups, chosen = self._groups([folder, real])
        if chosen:
            return Origin(VENDORED, real, component, release)
        fixable = "env" in groups or folder in ("/usr/include", "/usr/local/include")
        # A project may carry NVTX or a few driver headers. Another release's runtime is never harmless.
        whole = holder_of(machine, [folder], "cuda_runtime_api.h") or name == "crt"
        if not (fixable or whole or name in CCCL):
            return None
        return Origin(STRAY if self._toolkit else UNJUDGED, folder, component, release, fixable)

    def _groups(self, folders: list[str]) -> tuple[set[str], bool]:
        """The launcher's groups for the first spelling, and whether the project or its policy chose either."""
        command = Command([], "gcc")
        command.sources.append(Option(INPUT, "", self._source, [], 0))
        policy = load_policy(self._machine, [self._source])
        classifier = Classifier(self._machine, command, Toolchain("", HostFacts({})), self._toolkit, policy)
        directories = [Directory(Mention(path, (SYSTEM, OWN, 0), ""), self._machine.identity(path)) for path in folders]
        for directory in directories:
            classifier.classify(directory)
        preferred = {"vendored"}.union(*(rule.first for rule in policy.orders if "toolkit" in rule.then))
        return set(directories[0].groups), any(preferred.intersection(entry.groups) for entry in directories)
