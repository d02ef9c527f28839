"""Which toolkit a link belongs to."""

from __future__ import annotations

import os

from cudashim.compilers.command import FLAG, OWN, USER, Mention
from cudashim.compilers.facts import nvcc_facts
from cudashim.cuda.ambient import ambient_toolkit, configured_toolkit, toolkit_of_nvcc
from cudashim.cuda.names import is_cuda_library, library_name
from cudashim.cuda.toolkit import toolkit_at, toolkit_owning
from cudashim.plan.libraries.files import compiled_by, release_beside
from cudashim.plan.order import search_order
from cudashim.plan.toolkit_choice import host_toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.links import Link
    from cudashim.cuda.toolkit import Toolkit
    from cudashim.plan.draft import Draft

_MAX_OBJECTS = 50


class Choice:
    """The toolkit whose headers the link's objects were built with, as far as can be told."""

    def __init__(self, draft: Draft, link: Link, found: list[str]) -> None:
        """`found` are the CUDA libraries that the link's -l options resolve to."""
        self._draft = draft
        machine, command = draft.machine, draft.command
        by_path = [one.value for one in command.inputs if is_cuda_library(library_name(os.path.basename(one.value)))]
        self._found = [path for path in (*found, *by_path) if machine.is_file(path)]
        text = "\0".join(word.text for word in command.words)
        # The directories that the command itself names, and not a variable or the driver.
        self.named_folders = [
            folder for folder in link.folders if folder in text and folder.strip("/") not in ("lib", "lib64")
        ]
        self.named_folders += map(os.path.dirname, by_path)
        includes = [self._include_beside(folder) for folder in self.named_folders]
        self._named = list(filter(None, (toolkit_owning(machine, path) for path in includes)))
        own = self._own()
        # Whether the command asks for CUDA at all, by more than a library's name as a configure probe does.
        self.is_named = bool(own or self._named or any("/nvidia/" in folder for folder in self.named_folders))
        guess = own or self._by_the_headers_rule(includes)
        self.toolkit = self._by_the_objects(guess) or guess

    def _include_beside(self, folder: str) -> str:
        folder = os.path.normpath(self._draft.machine.absolute(folder)).removesuffix("/stubs")
        return f"{os.path.dirname(folder)}/include"

    def _own(self) -> Toolkit | None:
        """Return the toolkit of the nvcc that links, or that of the sources which this command also compiles."""
        draft, machine = self._draft, self._draft.machine
        if draft.command.sources and draft.search.names_toolkit:
            return draft.search.toolkit
        if draft.driver.has_host_compiler:
            return toolkit_at(machine, nvcc_facts(machine, draft.compiler, draft.command.probe_options).root)
        return toolkit_at(machine, f"{beneath}/..") if (beneath := machine.getenv("_HERE_")) else None

    def _by_the_headers_rule(self, includes: list[str]) -> Toolkit | None:
        """Choose as a host compile would that named the `include` beside each library directory."""
        machine = self._draft.machine
        order = search_order(machine, [Mention(path, (USER, FLAG, OWN, 0), "-L") for path in includes])
        chosen = host_toolkit(machine, "", order) if self._named else None
        whole = [toolkit for toolkit in self._named if machine.is_file(toolkit.nvcc)]
        is_named = any(chosen and machine.identity(toolkit.root) == machine.identity(chosen.root) for toolkit in whole)
        # The compiles may have named this toolkit more clearly, so a mere variable does not overrule it.
        if whole and not is_named and not configured_toolkit(machine):
            return whole[0]
        return chosen or next(iter(self._named), None)

    def _by_the_objects(self, guess: Toolkit | None) -> Toolkit | None:
        """Return the toolkit that compiled the objects. They are read only if several releases are in play."""
        draft, machine = self._draft, self._draft.machine
        runtime = next((path for path in self._found if "cudart" in os.path.basename(path)), None)
        objects = [option.value for option in draft.command.inputs if option.value.endswith((".o", ".a"))]
        objects = [path for path in objects if path not in self._found][:_MAX_OBJECTS]
        if not (runtime and objects and (linked := release_beside(machine, runtime))):
            return None
        rivals = [one for one in (guess, *self._named, toolkit_of_nvcc(machine), ambient_toolkit(machine)) if one]
        if all(toolkit.version[: len(linked)] == linked for toolkit in rivals):
            return None
        machine.take_time()
        releases = set(filter(None, (compiled_by(machine, path) for path in objects)))
        if len(releases) != 1:
            return None
        from cudashim.cuda.finder import installations

        rivals += [entry.toolkit for entry in installations(machine) if entry.toolkit]
        linked_one = toolkit_owning(machine, self._include_beside(os.path.dirname(machine.real(runtime))))
        return next((one for one in (linked_one, *rivals) if one and one.version in releases), None)
