"""The library pass: the right release of each CUDA library first, and those that are missing last."""

from __future__ import annotations

import os

from cudashim.compilers.links import link_of
from cudashim.cuda.ambient import ambient_toolkit
from cudashim.cuda.cmake_tree import is_compiler_probe
from cudashim.cuda.names import DRIVER_LIBRARIES, is_cuda_library, library_name
from cudashim.cuda.parts import environment_parts
from cudashim.cuda.versions import dotted
from cudashim.plan.draft import Splice
from cudashim.plan.libraries.dependencies import missing_dependencies
from cudashim.plan.libraries.files import is_other_release, is_stub, library_in, system_directories
from cudashim.plan.libraries.toolkit_choice import Choice
from cudashim.plan.model import fix
from cudashim.system.artifacts import data_directory
from cudashim.system.views import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.links import Link
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.plan.draft import Draft


def run(draft: Draft) -> None:
    always = next((rule for rule in draft.policy.additions if rule.always), None)
    if always and not draft.driver.has_host_compiler:
        _with_cuda(draft, always.name)
    link = link_of(draft.machine, draft.compiler, draft.command) if draft.policy.repairs else None
    if link is None:
        return
    repair = _Repair(draft, link)
    if repair.choice.toolkit and "matching-libraries" in draft.policy.repairs:
        repair.match(repair.choice.toolkit)
    if repair.choice.is_named:
        repair.supply()
        if link.checks_dependencies and "library-dependencies" in draft.policy.repairs:
            repair.satisfy_dependencies()
    repair.apply()


def _with_cuda(draft: Draft, rule: str) -> None:
    """Add the toolkit's libraries after all others. Neither option is recorded, so no stub can reach a RUNPATH."""
    words = {word.text for word in draft.command.words}
    toolkit = (draft.search.toolkit if draft.command.sources else None) or ambient_toolkit(draft.machine)
    draft.exact |= any("CMake" in word for word in words)
    if toolkit and not any(map(is_compiler_probe, words)):
        folders = [folder for folder in toolkit.libraries if f"-L{folder}" not in words]
        flags = draft.driver.for_linker(
            [flag for folder in folders for flag in (f"-L{folder}", f"-rpath-link={folder}")]
        )
        draft.append(flags, *(fix(rule, "link", folder, "searched last for libraries") for folder in folders))


class _Repair:
    def __init__(self, draft: Draft, link: Link) -> None:
        self._draft = draft
        self._machine = machine = draft.machine
        self._link = link
        # What each -l resolves to, as the repairs so far leave it.
        self._resolved = {library: link.resolve(machine, *library) for library in link.libraries}
        self._cuda = [library for library in link.libraries if is_cuda_library(library_name(library[0].lstrip(":")))]
        self.choice = Choice(draft, link, [path for library in self._cuda if (path := self._resolved[library])])
        self._first: list[str] = []
        self._last: list[str] = []
        # The libraries that the linker will open through a view.
        self._behind_views: list[str] = []

    def match(self, toolkit: Toolkit) -> None:
        """Put the toolkit's library in place of each that belongs to another release."""
        machine, draft = self._machine, self._draft
        own = [folder for folder in toolkit.libraries if not is_stub(folder)]
        wanted, replaced = {}, []
        for library in self._cuda:
            found, ours = self._resolved[library], library_in(machine, own, *library)
            if found and ours and is_other_release(machine, found, ours[1], toolkit):
                wanted[library] = ours
                replaced.append((found, ours[1]))
        if wanted:
            folders = self._folders_for(wanted)
            self._first += [word for folder in folders for word in draft.driver.library_path(folder, first=True)]
        by_path = {}
        for option in draft.command.inputs:
            name = library_name(os.path.basename(option.value))
            ours = library_in(machine, own, name, option.value.endswith(".a")) if is_cuda_library(name) else None
            if ours and machine.is_file(option.value) and is_other_release(machine, option.value, ours[1], toolkit):
                by_path[option.value] = ours[1]
        for old, new in by_path.items():
            draft.replace([option for option in draft.command.inputs if option.value == old][-1:], [new])
            draft.replace([option for option in draft.command.inputs if option.value == old], [])
        for old, new in [*replaced, *by_path.items()]:
            detail = f"{os.path.basename(new)} of CUDA {dotted(toolkit.version)}, as the headers are, in place of {old}"
            draft.fixes.append(fix("matching-libraries", "link", os.path.dirname(new), detail))
        # Whatever led the loader to the other release does not lead it to this one.
        shared = {os.path.dirname(machine.real(new)) for _, new in [*replaced, *by_path.items()] if ".so" in new}
        theirs = sorted(folder for folder in shared if not folder.startswith(data_directory(machine)))
        self._last += draft.driver.for_linker([f"-rpath={folder}" for folder in theirs]) if theirs else []

    def supply(self) -> None:
        """Add each CUDA library that the linker would not find at all."""
        others = [library for library in self._link.libraries if library[0] == "nvToolsExt"]
        missing = [library for library in (*self._cuda, *others) if self._resolved[library] is None]
        for rule, folders in self._sources() if missing else ():
            is_driver = rule == "driver-stub"
            asked = [one for one in missing if not self._resolved[one] and (one[0] in DRIVER_LIBRARIES) == is_driver]
            wanted = {one: found for one in asked if (found := library_in(self._machine, folders, *one))}
            if rule in self._draft.policy.repairs and wanted:
                files = ", ".join(path for _, path in wanted.values())
                for folder in self._folders_for(wanted):
                    self._last += self._draft.driver.library_path(folder, first=False)
                    self._draft.fixes.append(fix(rule, "link", folder, f"searched last, for {files}"))

    def satisfy_dependencies(self) -> None:
        """Show GNU ld the libraries that the program's own libraries need, where it would not find them."""
        machine, draft = self._machine, self._draft
        files = [*filter(None, self._resolved.values()), *(option.value for option in draft.command.inputs)]
        shared = [machine.real(path) for path in files if ".so" in os.path.basename(path) and machine.is_file(path)]
        folders = [*(folder for _, folders in self._sources() for folder in folders), *map(os.path.dirname, shared)]
        folders.sort(key=is_stub)
        if links := missing_dependencies(machine, self._link, shared, self._behind_views, folders):
            draft.views.append(view := describe(machine, "", links, {}))
            self._last += draft.driver.for_linker([f"-rpath-link={view['path']}"])
            detail = f"shows the linker {', '.join(links)}, which the libraries need"
            draft.fixes.append(fix("library-dependencies", "link", view["path"], detail))

    def apply(self) -> None:
        if self._first or self._last:
            splice = Splice()
            splice.insert(1, self._first)
            splice.insert(self._draft.command.end, self._last)
            self._draft.edit(splice)

    def _sources(self) -> list[tuple[str, list[str]]]:
        """Return where a missing library may come from, by rule, the best first."""
        machine, toolkit, named = self._machine, self.choice.toolkit, self.choice.named_folders
        own = toolkit.libraries if toolkit else []
        parts = [f"{part}/lib" for part in environment_parts(machine, toolkit, named)] if toolkit else []
        return [
            ("toolkit-libraries", [folder for folder in (*own, *named) if not is_stub(folder)]),
            ("environment-parts", parts),
            ("driver-stub", [*self._link.folders, *system_directories(machine), *filter(is_stub, own)]),
        ]

    def _folders_for(self, wanted: dict[tuple[str, bool], tuple[str, str]]) -> list[str]:
        """Return directories that give the linker these files and change nothing else.

        `wanted` has, for each library, the name that the linker looks for and the file. The files' own directories
        will do if they have them under those names, and no other library of this link.
        """
        machine, link = self._machine, self._link
        self._resolved.update({library: path for library, (_, path) in wanted.items()})
        folders = list(dict.fromkeys(os.path.dirname(path) for _, path in wanted.values()))
        there = {library: link.resolve(machine, *library, folders) for library in link.libraries}
        exact = all(there[library] == path for library, (_, path) in wanted.items())
        others = [(path, self._resolved[library]) for library, path in there.items() if path and library not in wanted]
        if exact and all(now and machine.identity(path) == machine.identity(now) for path, now in others):
            return folders
        links = {name: machine.real(path) for name, path in wanted.values()}
        self._draft.views.append(view := describe(machine, "", links, {}))
        self._behind_views += links.values()
        return [view["path"]]
