"""What no order of directories can do, and the edit that brings it all about."""

from __future__ import annotations

from cudashim.cuda.toolkit import RUNTIME_HEADER
from cudashim.plan.headers.arrangements import Arrangement
from cudashim.plan.model import fix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.model import Fix
    from cudashim.plan.order import Directory

# A toolkit that has all of these was installed whole.
_OFTEN_LEFT_OUT = frozenset(["cublas_v2.h", "cufft.h", "curand.h", "cusolverDn.h", "cusparse.h", "nvrtc.h", "nv"])
_OLD_PYTHONS = ("/python3.6", "/python3.7", "/python3.8")


def finish(draft: Draft, start: Arrangement, wanted: Arrangement, fixes: list[Fix], is_probe: bool) -> bool:
    """Edit the draft so that it searches as wanted, with the corrections that it needs. Tell whether flags can."""
    corrections = _corrections(draft, wanted, is_probe)
    borrowed = _borrowed(draft, wanted)
    quoted = bool(draft.search.toolkit and draft.search.command.quoted and not is_probe)
    if not (corrections or borrowed or quoted) and (wanted.user, wanted.system) == (start.user, start.system):
        return True
    from cudashim.plan.headers.editor import Editor
    from cudashim.plan.headers.views import inserted

    for as_user in (False, True) if corrections else (False,):
        arrangement = Arrangement(wanted.user, wanted.system + [view for view, _ in borrowed])
        for view, before, _ in corrections:
            arrangement = inserted(arrangement, view, before, as_user)
        editor = Editor(draft.machine, draft.search)
        if (after := editor.reach(start, arrangement)) is None:
            continue
        fixes = fixes + [_about(view, fixes[-1]["rule"]) for view in wanted.order if view.view]
        fixes += [done for _, _, done in corrections] + [done for _, done in borrowed]
        if quoted:
            from cudashim.plan.headers.quoted import overtake_quoted

            fixes += overtake_quoted(draft, editor, wanted)
        draft.views += editor.views
        draft.after = after
        draft.edit(editor.splice, *fixes, search_again=False)
        return True
    return False


def _corrections(draft: Draft, wanted: Arrangement, is_probe: bool) -> list[tuple[Directory, Directory, Fix]]:
    """Return the views of corrected copies, each with the directory that it has to precede."""
    search, corrections = draft.search, []
    if search.toolkit and search.command.cuda_sources and "glibc-declarations" in draft.policy.repairs:
        from cudashim.plan.headers.glibc import corrected_declarations

        first = next((one for one in wanted.order if RUNTIME_HEADER in one.cuda_names), None)
        if first and (corrected := corrected_declarations(draft, first, wanted)):
            corrections.append((corrected[0], first, corrected[1]))
    if search.toolkit and not is_probe and any(one.cuda_names and "env" in one.groups for one in wanted.order):
        from cudashim.plan.headers.quoted import redirected_neighbours

        corrections += redirected_neighbours(draft, wanted)
    return corrections


def _borrowed(draft: Draft, wanted: Arrangement) -> list[tuple[Directory, Fix]]:
    present = {name for directory in wanted.order for name in directory.cuda_names}
    for_old_python = any(one.path.rstrip("/m").endswith(_OLD_PYTHONS) for one in wanted.order)
    if not draft.search.names_toolkit or "environment-parts" not in draft.policy.repairs:
        return []
    if present >= _OFTEN_LEFT_OUT and not for_old_python:
        return []
    from cudashim.plan.headers.borrowing import borrowed

    return borrowed(draft, wanted, for_old_python)


def _about(view: Directory, rule: str) -> Fix:
    shown = ", ".join(sorted(view.entries)) if len(view.entries) <= 8 else f"{len(view.entries)} entries"
    return fix(rule, "view", view.path, f"shows {shown} of {view.shows}")
