"""Whether a source needs a header that only a stray CCCL has.

No order keeps such a header out, and it would bring its own release into a file that has the toolkit's.
"""

from __future__ import annotations

from cudashim.cuda.names import CCCL
from cudashim.cuda.wheels import is_in_site
from cudashim.system.retired import named_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft

REMEDY = (
    "Stop including that header, or build everything on its CCCL:"
    ' put `disable = ["toolkit-before-env"]` in cudashim.toml, and clean'
)


def need_of_stray(draft: Draft) -> str:
    """Return a warning if the edited command reads a retired header. Tell the draft where to look for those."""
    machine, given = draft.machine, draft.given
    assert given
    own = [one.path for one in draft.after if not (one.view or one.mention.built_in or "toolkit" in one.groups)]
    folders = map(machine.absolute, [*(mention.path for mention in given.quoted), *own])
    draft.retired = {
        "rivals": {name: rivals for name, rivals in draft.rivals.items() if name in CCCL},
        # Reading PyTorch's thousands of headers would cost each of its extensions' compiles over 100 ms.
        "folders": [folder for folder in folders if not is_in_site(folder)],
    }
    if not (
        named := named_by(draft.retired, machine.cwd, draft.sources, given.first_headers, machine.take_time, set())
    ):
        return ""
    from cudashim.plan.preprocessing import headers_read

    # Only the preprocessor knows whether an #include is under a condition such as `CUB_VERSION < 300000`.
    draft.exact = True
    machine.never_cache()
    read = headers_read(draft)
    for name, folder in sorted(named.items()):
        if read is None or machine.identity(f"{folder}/{name}") in read:
            return f"<{name}> is only in {folder}, so sources that include it stay on that CCCL. {REMEDY}"
    return ""
