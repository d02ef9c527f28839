"""What an audit found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from cudashim.cuda.versions import dotted
from cudashim.diagnosis.audit.origins import STRAY, VENDORED

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.build_files import Build
    from cudashim.diagnosis.audit.origins import Origin
    from cudashim.diagnosis.audit.toolkits import Evidence

# Why something could not be checked.
GAPS = {
    "no-data": "There is no dependency data: build with Ninja, or compile with -MD and keep the depfiles.",
    "no-record": "These objects have no dependency data. Compile them with -MD and keep the depfiles.",
    "no-system-headers": "The data of these objects omits system headers, as -MMD does, so a stray header"
    " that came by -isystem would not show. Compile them with -MD.",
    "header-gone": "These objects used CUDA headers that no longer exist. Rebuild them.",
    "header-changed": "CUDA headers of these objects, or links on the way to them, were replaced after the compile,"
    " so what it used is unknown. Delete the objects and build again.",
    "stale-record": "These objects were written again after Ninja recorded their headers. Run the build again.",
    "no-toolkit": "Nothing says which toolkit these objects belong to. Name it in CUDASHIM_TOOLKIT.",
    "linked-directory": "These links lead out of the tree, to directories that hold objects. Audit each by itself.",
    "unreadable": "These directories cannot be read.",
}


class Judged(NamedTuple):
    """An object that used CUDA headers."""

    output: str
    source: str
    build: Build | None
    evidence: Evidence | None
    # The first header that it took from each origin.
    headers: dict[Origin, str]

    @property
    def strays(self) -> dict[Origin, str]:
        return {origin: path for origin, path in self.headers.items() if origin.verdict == STRAY}


class Audit:
    def __init__(self, root: str) -> None:
        self.root = root
        self.objects = 0
        self.judged: list[Judged] = []
        # The toolkit that the build as a whole is held to.
        self.evidence: Evidence | None = None
        # Objects that used stray headers, and those that are true to a toolkit of another release.
        self.stray: list[Judged] = []
        self.other_release: list[Judged] = []
        # The wrong objects that exist. Only those under `root` are ours to have deleted.
        self.rebuild: list[str] = []
        self.outside: list[str] = []
        self.gaps: dict[str, list[str]] = {}
        # True after a clean, when only the data of the last build is left.
        self.objects_gone = False

    @property
    def wrong(self) -> list[Judged]:
        return list({entry.output: entry for entry in self.stray + self.other_release}.values())

    @property
    def status(self) -> str:
        return "problems" if self.stray or self.other_release else "incomplete" if self.gaps else "ok"

    def usage(self) -> dict[Origin, int]:
        """How many objects used each origin."""
        counts: dict[Origin, int] = {}
        for entry in self.judged:
            for origin in entry.headers:
                counts[origin] = counts.get(origin, 0) + 1
        return dict(sorted(counts.items(), key=lambda item: (item[0].component, item[0].verdict == VENDORED, -item[1])))

    def as_json(self) -> dict[str, Any]:
        def toolkit(evidence: Evidence | None) -> dict[str, str] | None:
            if evidence is None:
                return None
            return {"root": evidence.toolkit.root, "version": dotted(evidence.toolkit.version), "from": evidence.how}

        def described(origin: Origin) -> dict[str, str | None]:
            return {"directory": origin.folder, "release": origin.release or None, "verdict": origin.verdict}

        findings = [
            {
                "kind": kind,
                "object": entry.output,
                "source": entry.source,
                "toolkit": toolkit(entry.evidence),
                "headers": [
                    {"path": path, **described(origin)} for origin, path in (entry.strays or entry.headers).items()
                ],
            }
            for kind, entries in (("stray-headers", self.stray), ("other-release", self.other_release))
            for entry in entries
        ]
        return {
            "status": self.status,
            "build_dir": self.root,
            "objects": self.objects,
            "objects_gone": self.objects_gone,
            "toolkit": toolkit(self.evidence),
            "used": [{**described(origin), "objects": count} for origin, count in self.usage().items()],
            "findings": findings,
            "unchecked": [{"kind": kind, "reason": GAPS[kind], "paths": paths} for kind, paths in self.gaps.items()],
            "rebuild": self.rebuild,
        }
