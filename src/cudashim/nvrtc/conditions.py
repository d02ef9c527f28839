"""The #if groups of the user's own files, which the host program may steer at run time."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from cudashim.nvrtc.header import ALTERNATIVES, INCLUDES, OPENERS, Header
from cudashim.nvrtc.search import SearchPath
from cudashim.system.errors import CudashimError

_NAME_OR_PLACEHOLDER = re.compile(r"\b[^\W\d]\w*|[$@{]")
_CONSTANT = frozenset({"defined", "true", "false", "__CUDACC__", "__CUDACC_RTC__", "__NVCC__"})
_RESERVED = re.compile(r"_[_A-Z]")
MAX_NESTING = 200


@dataclass(eq=False)
class Group:
    """A group runs from an #if to its #endif. Each branch is known by the index of the directive that opens it."""

    header: Header
    parent: Group | None
    branches: list[int]
    including: dict[int, None] = field(default_factory=dict)
    """These branches have an #include, at any depth."""
    names: set[str] = field(default_factory=set)
    """The conditions depend on these names."""

    @property
    def is_open(self) -> bool:
        """Tell whether another compile may take another branch."""
        return bool(self.names)

    @property
    def is_up_to_host(self) -> bool:
        """Tell whether it depends on a macro that is not the compiler's."""
        own = any(not _RESERVED.match(name) for name in self.names)
        return own or bool(self.parent and self.parent.is_up_to_host)

    @property
    def hides_includes(self) -> bool:
        return self.is_open and bool(self.including)


def groups_of(header: Header, search: SearchPath) -> list[Group | None]:
    """Return, for each directive, the innermost group that it is part of. An include guard is no group."""
    groups: list[Group | None] = []
    nest: list[Group] = []
    for index, directive in enumerate(header.directives):
        keyword = "" if header.is_guard(index) else directive.keyword
        if keyword in OPENERS:
            nest.append(Group(header, nest[-1] if nest else None, []))
            if len(nest) > MAX_NESTING:
                raise CudashimError(f"{header.place(index)}: #if is nested more than {MAX_NESTING} deep")
        elif (keyword in ALTERNATIVES or keyword == "endif") and not nest:
            raise CudashimError(f"{header.place(index)}: #{keyword} without #if")
        groups.append(nest[-1] if nest else None)
        if keyword in OPENERS or keyword in ALTERNATIVES:
            nest[-1].branches.append(index)
            if keyword != "else":
                nest[-1].names |= (
                    set(_NAME_OR_PLACEHOLDER.findall(search.has_include.answered(directive, header))) - _CONSTANT
                )
        elif keyword in INCLUDES:
            for group in nest:
                group.including[group.branches[-1]] = None
        elif keyword == "endif":
            nest.pop()
    if nest:
        raise CudashimError(f"{header.place(nest[-1].branches[0])}: this #if has no #endif")
    return groups
