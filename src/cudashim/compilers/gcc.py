"""gcc."""

from __future__ import annotations

from cudashim.compilers.command import AFTER, FLAG, PREFIXED, PREPROCESSOR, SYSTEM, USER
from cudashim.compilers.facts import host_facts
from cudashim.compilers.host import HostDriver
from cudashim.compilers.host_options import COMMON_ROWS, COMMON_SEPARATE
from cudashim.compilers.options import Table
from cudashim.compilers.words import gcc_file_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.options import Role
    from cudashim.system.machine import Machine

_ROWS = """
-imultiarch                   sj  probe
--include-barrier             -   barrier
-dumpbase                     s   unread
"""

_SEPARATE = """
--dump --dumpbase --dumpbase-ext --dumpdir --entry --for-assembler --intrinsic-modules-path --output-pch=
-Hd -Hf -J -R -Tbss -Tdata -Ttext -Xf -aux-info -dumpbase-ext -fintrinsic-modules-path -gnatO -h -wrapper
--cobol-exceptions --defaultbyte --embed-directory --indicator-column -copyext -dialect -fdefaultbyte -fmodules-map
-fmodules-map-file -preprocess -truncate
"""

_SLOTS: dict[Role, tuple[tuple[int, int], ...]] = {
    "user": ((USER, FLAG), (USER, PREPROCESSOR)),
    "prefixed-user": ((USER, PREFIXED), (USER, PREPROCESSOR)),
    "system": ((SYSTEM, FLAG), (SYSTEM, PREPROCESSOR)),
    "prefixed": ((SYSTEM, FLAG), (SYSTEM, PREPROCESSOR)),
    "after": ((AFTER, FLAG), (AFTER, PREPROCESSOR)),
}
# From this release on, a backslash in a response file means what it does to a shell.
_SHELL_BACKSLASHES_SINCE = (15,)


class Gcc(HostDriver):
    name = "gcc"
    table = Table(COMMON_ROWS + _ROWS, COMMON_SEPARATE + _SEPARATE, abbreviations=True)
    slots = _SLOTS
    languages = ("c", "c++")
    default_prefix = None
    sysroot_marks = ("=", "$SYSROOT")
    prefix_maps_since = (8,)

    def file_words(self, machine: Machine, compiler: str, data: bytes) -> list[str]:
        as_shell = b"\\" in data and host_facts(machine, compiler, "c", []).version >= _SHELL_BACKSLASHES_SINCE
        return gcc_file_words(data, as_shell)


DRIVER = Gcc()
