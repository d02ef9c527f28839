"""Objects from before `run`, which may have been built against the wrong CUDA headers.

No build system knows that a search order changed. So those that dependency data shows to be wrong are marked as out
of date, and the build remakes just them. If others may be wrong and nothing can tell, `run` fails rather than hand
over a program with two releases in it.
"""

from __future__ import annotations

import filecmp
import glob
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from cudashim.diagnosis.archives import members
from cudashim.diagnosis.audit.nearby import nearby_trees
from cudashim.diagnosis.pasting import command_line, counted, short_path
from cudashim.intercept.ledger import Ledger
from cudashim.policy.discovery import load_policy
from cudashim.system.cache import stamp
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine

if TYPE_CHECKING:
    from cudashim.diagnosis.audit.tree import Tree
    from cudashim.intercept.session import Session

# The modification time that marks a file: older than any source, and not 0, which make and Ninja take for "missing".
OUT_OF_DATE = 1
# Dependency data with one of these gaps does not show which CUDA headers an object has.
_BLIND = ("no-record", "no-system-headers", "no-toolkit")


class Verdict(NamedTuple):
    lines: list[str]
    build_again: bool = False
    refused: bool = False


class StaleObjects:
    def __init__(self, machine: Machine, argv: list[str], is_dry: bool) -> None:
        self._machine = machine
        self._is_dry = is_dry
        self._ledger = Ledger(machine)
        # The build may be somewhere else, as with `make -C DIR`.
        words = (word.partition("=")[2] or word.removeprefix("-C").removeprefix("-B") for word in argv[1:])
        self._named = [machine.tidy(word) for word in words if word and machine.is_dir(word)]
        self._is_on = any(rule.name == "toolkit-before-env" for rule in load_policy(machine, []).orders)
        self._marked: set[str] = set()
        self._has_repeated = False

    def before_build(self) -> list[str]:
        trees = list(nearby_trees(self._machine, named=self._named)) if self._is_on else []
        lines = self._mark(self._examine(trees))
        suspects, witnesses = self._ledger.refusal()
        if witnesses and not any(map(os.path.exists, witnesses)):
            for path in suspects:  # They have outlived a clean, so they are prebuilt.
                self._ledger.note(path, "cleared")
        for tree in trees if not self._is_dry else ():
            self._mark_extensions(tree.objects)
        if not self._is_dry:
            self._ledger.save()
        return lines

    def after_build(self, session: Session) -> Verdict:
        if self._is_dry or not self._is_on:
            return Verdict([])
        self._machine = Machine(self._machine.environ, self._machine.cwd)
        ledger = self._ledger
        folders: dict[str, None] = {}
        inputs: dict[str, None] = {}
        products = []
        for output in session.tally.outputs():
            if (now := stamp(output.path)) and now[-1] != output.before:
                ledger.note(output.path, output.standing)
                products += [output.path] * (output.inputs is not None)
                inputs.update(dict.fromkeys(output.inputs or ()))
                folders[output.cwd] = None
        verdict = self._judge(session, list(folders), list(inputs), products) if session.status == 0 else Verdict([])
        ledger.save()
        return verdict

    def _judge(self, session: Session, folders: list[str], inputs: list[str], products: list[str]) -> Verdict:
        """Decide about a build that passed, by the objects that went into its programs and libraries."""
        ledger = self._ledger
        suspects, witnesses = ledger.refusal()
        if still := list(filter(self._is_unproven, suspects)):
            return self._refuse(still, witnesses)
        ledger.refuse([], [])
        if not folders:
            return self._judge_releases(session, [])
        trees = list(nearby_trees(self._machine, [*folders, *map(os.path.dirname, filter(os.path.isfile, inputs))]))
        linked = _linked(trees, inputs, session.started)
        for path in linked:
            if not ledger.standing(path) and os.stat(path).st_mtime_ns >= session.started:
                ledger.note(path, "cleared")  # The build made it, by a route that gave it another name.
        wrong = [path for path in self._examine(trees) if path in linked]
        if wrong and not self._has_repeated and (lines := self._mark(wrong)):
            self._has_repeated = True
            self._mark_extensions(wrong)
            return Verdict([*lines, "the build has linked them already, so it runs once more"], build_again=True)
        if wrong:  # The build was asked to remake them, and did not.
            for path in wrong:
                ledger.note(path, "cleared")
            names = ", ".join(short_path(path, self._machine.cwd) for path in wrong[:3])
            line = f"{names} had other CUDA headers, and the build cannot remake {'it' if len(wrong) == 1 else 'them'}."
            return Verdict([f"{line} To accept that, run the same command again"], refused=True)
        needed_a_fix = any(ledger.standing(path) == "reordered" for path in (*linked, *products))
        if needed_a_fix and (
            suspects := _with_sources(self._machine, list(filter(self._is_unproven, linked)), folders)
        ):
            return self._refuse(suspects, [path for path in linked if ledger.was_built(path)] or products)
        return self._judge_releases(session, linked)

    def _judge_releases(self, session: Session, linked: Iterable[str]) -> Verdict:
        """Refuse what was linked from two CCCLs. It is marked, so that the next build links and refuses it again."""
        standings = {path: self._ledger.standing(path) for path in linked}
        if not session.tally.has_strays and "stray" not in standings.values():
            return Verdict([])
        from cudashim.diagnosis.two_releases import mixtures
        from cudashim.plan.headers.retired import REMEDY

        standings.update((output.path, output.standing) for output in session.tally.outputs())
        real = {os.path.realpath(path): standing for path, standing in standings.items()}
        if not (found := list(mixtures(self._machine, session.tally, self._ledger, real))):
            return Verdict([])
        for path in filter(os.path.isfile, (mixture.product for mixture in found)):
            _mark_out_of_date(path)
        product, stray, other = (short_path(path, self._machine.cwd) for path in found[0])
        line = (
            f"{product} has two releases of CCCL, so do not use it: {stray} needs a header that only a stray one has,"
            f" and {other} got the toolkit's. {REMEDY}"
        )
        return Verdict([line], refused=True)

    def _examine(self, trees: Iterable[Tree]) -> list[str]:
        """Return the objects that dependency data shows to be wrong, and note those that it clears."""
        wrong = []
        for tree in trees:
            unknown = [path for path in (*tree.objects, *tree.precompiled) if not self._ledger.standing(path)]
            if not unknown or not (tree.ninja_logs or tree.depfiles or tree.precompiled):
                continue
            from cudashim.diagnosis.audit.auditor import audit

            try:
                result = audit(self._machine, tree)
            except (CudashimError, OSError):  # Damaged data proves nothing. `audit` is the place to hear of it.
                continue
            strays = {entry.output: any(origin.fixable for origin in entry.strays) for entry in result.stray}
            blind = {path for kind in _BLIND for path in result.gaps.get(kind, ())}
            wrong += [path for path in unknown if strays.get(path)]
            for path in unknown:
                if path not in strays and path not in blind:
                    self._ledger.note(path, "cleared")
        return wrong

    def _mark(self, objects: list[str]) -> list[str]:
        fresh = [path for path in objects if path not in self._marked and os.access(path, os.W_OK)]
        self._marked.update(fresh)
        for path in fresh if not self._is_dry else ():
            _mark_out_of_date(path)
        what = f"{counted(len(fresh), 'object')} had been built against other CUDA headers"
        return [f"{what}, and {'would be' if self._is_dry else 'will be'} rebuilt"] if fresh else []

    def _mark_extensions(self, objects: list[str]) -> None:
        """setuptools compares only the finished extension with its sources, so that has to be out of date too."""
        doubtful = (path for path in objects if "/temp." in path and self._is_unproven(path, unless_marked=False))
        for temporary in {path[: path.index("/", path.rindex("/temp.") + 1)] for path in doubtful}:
            build, name = os.path.split(temporary)
            finished = f"{build}/lib.{name[5:]}"
            for library in glob.glob(f"{glob.escape(finished)}/**/*.so", recursive=True):
                if not self._ledger.was_built(library):
                    # --inplace replaces its copy only if that is older, by whole seconds.
                    places = (f"{build}/{root}{library.removeprefix(finished)}" for root in ("..", "../src"))
                    copies = [path for path in places if os.path.isfile(path) and filecmp.cmp(path, library)]
                    for path in (library, *copies):
                        _mark_out_of_date(path)

    def _is_unproven(self, path: str, unless_marked: bool = True) -> bool:
        """An object that is still marked after a build is one that the build has no way, or no need, to remake."""
        if not os.path.isfile(path) or self._ledger.standing(path):
            return False
        return not (unless_marked and os.stat(path).st_mtime == OUT_OF_DATE)

    def _refuse(self, suspects: list[str], witnesses: list[str]) -> Verdict:
        self._ledger.refuse(suspects, witnesses)
        cwd = self._machine.cwd
        names = ", ".join(short_path(path, cwd) for path in suspects[:3]) + ", ..." * (len(suspects) > 3)
        line = (
            f"this build needed other CUDA headers than it would have read alone, and it linked"
            f" {counted(len(suspects), 'object')} from before ({names}) with no dependency data to show which headers"
            " went in. Do not use what it made. Clean, then run the same command again:"
        )
        return Verdict([line, *(f"  {command}" for command in _cleaning(self._machine, suspects))], refused=True)


def _mark_out_of_date(path: str) -> None:
    if os.stat(path).st_nlink > 1:  # A compiler cache may share the file, and its time, with other trees.
        import shutil

        os.replace(shutil.copy(path, f"{path}.cudashim"), path)
    os.utime(path, (OUT_OF_DATE, OUT_OF_DATE))


def _linked(trees: list[Tree], inputs: list[str], started: int) -> dict[str, None]:
    """Return the trees' objects that a link named, or that are in an archive which was linked or newly made."""
    named = {os.path.realpath(path) for path in inputs}
    archives = [path for path in named if path.endswith(".a")]
    archives += [path for tree in trees for path in tree.archives if os.stat(path).st_mtime_ns >= started]
    inside = tuple(os.path.join(tree.root, "") for tree in trees)
    names = {name for path in archives if path.startswith(inside) for name in members(path)}
    objects = (path for tree in trees for path in tree.objects)
    return dict.fromkeys(path for path in objects if os.path.basename(path) in names or os.path.realpath(path) in named)


def _with_sources(machine: Machine, objects: list[str], folders: list[str]) -> list[str]:
    """Return the objects for which the project has a source. The others are prebuilt, and no clean remakes them."""
    from cudashim.diagnosis.audit.tree import source_stems

    stems = source_stems(machine, [machine.cwd, *folders]) if objects else None

    def has_source(path: str) -> bool:
        # Builds add to a source's name at either end, as in libfoo_la-a.o, a.cu.o and a_sm80.o.
        name = os.path.basename(path).partition(".")[0]
        cuts = [0, *(place + 1 for place, letter in enumerate(name) if letter in "-_"), len(name) + 1]
        return stems is None or any(name[start : end - 1] in stems for start in cuts for end in cuts if end > start)

    return list(filter(has_source, objects))


def _cleaning(machine: Machine, objects: list[str]) -> list[str]:
    """Return the build system's own command if it has one. Otherwise mark the objects, which loses no prebuilt one."""
    from cudashim.diagnosis.audit.build_files import Builds

    builds = Builds(machine)
    commands: dict[str, None] = {}
    others = []
    for path in objects:
        build = builds.around(os.path.dirname(path))
        if build and (words := build.cleaning(short_path(build.folder, machine.cwd))):
            commands[command_line(*words)] = None
        else:
            others.append(short_path(path, machine.cwd))
    return [*commands, *([command_line("touch", "-d", f"@{OUT_OF_DATE}", "--", *others)] if others else [])]
