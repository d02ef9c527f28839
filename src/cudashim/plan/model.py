"""A Plan is all that will differ from the call as it was asked. It is plain data, to be cached, printed and applied."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict, Union

    from cudashim.system.retired import Scope
    from cudashim.system.views import View

    # A literal word, or the call's own words from one place up to another.
    Words = list[Union[str, tuple[int, int]]]
    Action = Literal["order", "add", "view", "link", "architectures", "compiler", "cache"]
    Reason = Literal["disabled", "planned", "unknown-program", "unparsable", "nothing-to-do", "no-source"]

    class Fix(TypedDict):
        """One thing that a rule did. `path` is the directory that it put in place, if any."""

        rule: str
        action: Action
        path: str
        detail: str

    class Plan(TypedDict):
        program: str
        argv: Words
        # Each variable to set, or with None to remove.
        variables: dict[str, str | None]
        # They must exist before the program runs.
        views: list[View]
        fixes: list[Fix]
        warnings: list[str]
        # Why the search order was not looked into, and that in words.
        aside: tuple[Reason, str] | None
        # If a stray CCCL loses, the plan holds only for sources that name none of the headers that it alone has.
        retired: Scope | None
        # The rest is for the log and for `run`. It says what the call is about, and changes nothing.
        compiler: str
        toolkit: str | None
        sources: Words
        output: Words
        stage: Literal["", "preprocess", "compile", "link"]
        # The directories that are searched apart from the compiler's own, and the entries of those that resolve anew.
        searched: list[str]
        changed: list[str]
        # The headers that the command includes before each source.
        included: list[str]
        # Whether a stray CCCL stays in front, because the source needs it.
        keeps_stray: bool


def fix(rule: str, action: Action, path: str = "", detail: str = "") -> Fix:
    return {"rule": rule, "action": action, "path": path, "detail": detail}


def compacted(items: list[str | int]) -> Words:
    """Join the runs of consecutive places in a list of literal words and places."""
    words: Words = []
    for item in items:
        last = words[-1] if words else ""
        if isinstance(item, str):
            words.append(item)
        elif isinstance(last, tuple) and last[1] == item:
            words[-1] = last[0], item + 1
        else:
            words.append((item, item + 1))
    return words
