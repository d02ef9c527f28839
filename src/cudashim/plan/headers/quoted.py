"""The two ways in which `#include "cub/..."` passes the search order by: -iquote, and a neighbour's own directory."""

from __future__ import annotations

from cudashim.cuda.names import is_cuda_name
from cudashim.plan.headers.conflicts import cuda_demands
from cudashim.plan.headers.views import as_directory, showing
from cudashim.plan.model import fix
from cudashim.plan.order import Directory
from cudashim.policy.model import CUDA_SCOPES
from cudashim.system.views import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.headers.arrangements import Arrangement
    from cudashim.plan.headers.conflicts import Demand
    from cudashim.plan.headers.editor import Editor
    from cudashim.plan.model import Fix
    from cudashim.system.machine import Machine

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")


def overtake_quoted(draft: Draft, editor: Editor, wanted: Arrangement) -> list[Fix]:
    """Put a view of the winning headers ahead of each -iquote directory that has stray ones."""
    machine, command = draft.machine, draft.search.command
    fixes = []
    shown: set[str] = set()
    for mention in command.quoted:
        directory = Directory(mention, machine.identity(mention.path))
        draft.search.classifier.classify(directory)
        for demand in _lost_by(draft, directory, wanted):
            if not (names := sorted(demand.names - shown)):
                continue
            shown.update(names)
            view = showing(machine, demand.winner, names, demand.winner.mention.system and command.is_strict)
            assert view.view
            editor.show(view.view, view.shows)
            editor.splice.insert(max(mention.rank[-1], 1), command.driver.for_host([f"-iquote{view.path}"]))
            fixes.append(fix(demand.rule.name, "view", view.path, f"shows {view.shows} ahead of {mention.path}"))
            draft.displace(directory, demand.winner, names)
        shown |= directory.cuda_names  # An earlier -iquote, such as our own view, settles the names that it has.
    return fixes


def redirected_neighbours(draft: Draft, wanted: Arrangement) -> list[tuple[Directory, Directory, Fix]]:
    """Return a view for each environment whose own headers would find a stray copy beside themselves."""
    machine, found = draft.machine, []
    for directory in wanted.order:
        demands = _lost_by(draft, directory, wanted) if "env" in directory.groups and not directory.view else []
        if not demands:
            continue
        folder, strays = machine.absolute(directory.path), sorted({name for one in demands for name in one.names})
        if files := _neighbours(machine, folder, strays):
            mark = "#pragma GCC system_header\n" if directory.mention.system else ""
            view = describe(machine, machine.real(folder), {}, {name: mark + text for name, text in files.items()})
            if all(one.path != view["path"] for one in wanted.order):
                detail = f"has {', '.join(sorted(files)[:8])} without the stray headers beside them in {directory.path}"
                found.append(
                    (as_directory(view, directory), directory, fix(demands[0].rule.name, "view", view["path"], detail))
                )
                for demand in demands:
                    draft.displace(directory, demand.winner, demand.names)
    return found


def _lost_by(draft: Draft, directory: Directory, wanted: Arrangement) -> list[Demand]:
    """Return the demands that a directory would lose if it came first, each for the names that its winner does win."""
    rules = [rule for rule in draft.policy.orders if rule.headers in CUDA_SCOPES]
    others = [one for one in wanted.order if one.identity != directory.identity]
    demands = [one for one in cuda_demands(draft.machine, rules, [directory, *others]) if one.loser is directory]
    for demand in demands:
        ahead = wanted.order[: wanted.order.index(demand.winner)]
        demand.names = demand.names.difference(*(one.cuda_names for one in ahead))
    return [demand for demand in demands if demand.names]


def _neighbours(machine: Machine, folder: str, strays: list[str]) -> dict[str, str]:
    return machine.cached(("neighbours", folder, strays), lambda inner: _copied_neighbours(inner, folder, strays))


def _copied_neighbours(machine: Machine, folder: str, strays: list[str]) -> dict[str, str]:
    """Copy the headers at the top of a directory that lead to its stray entries.

    Installers replace files, which the directory shows. So only the copied headers are watched one by one.
    """
    from cudashim.plan.headers.copies import copies, included_beside, leading_to

    def is_stray(name: str) -> bool:
        return name.partition("/")[0] in strays

    names = [name for name in machine.names(folder) if name.endswith(_HEADER_SUFFIXES) and not is_cuda_name(name)]
    if len(names) > 20:
        machine.take_time()
    quiet = machine.unwatched() if len(names) > 20 else machine
    leading = leading_to({name: included_beside(quiet, folder, name) for name in names}, is_stray)
    return copies(machine, folder, {name: machine.text(f"{folder}/{name}") for name in sorted(leading)}, is_stray)
