"""Hiding the variables that only the hooks set from tools in which they would beat the project's own defaults."""

from __future__ import annotations

import glob
import itertools
import os
import re
import shlex

from cudashim.hooks.roots import ROOTS
from cudashim.hooks.undo import introduced
from cudashim.store.artifacts import text_file
from cudashim.store.machine import Machine

_DECIDES = re.compile(r"\bif(n?eq|n?def)\b|\$[({](or|if|and|origin|wildcard|firstword)\s")
_MAKEFILES = ("[Mm]akefile*", "GNUmakefile", "*.mk", "*.inc")
_MAX_MAKEFILES, _MAX_BYTES = 200, 1 << 20
_SITE_SCRIPT = """\
if test "x$NVCC" = x{nvcc}; then
  unset NVCC ac_env_NVCC_set ac_env_NVCC_value ac_cv_env_NVCC_set ac_cv_env_NVCC_value
fi
case $prefix in NONE) cudashim_prefix=$ac_default_prefix ;; *) cudashim_prefix=$prefix ;; esac
for cudashim_site in {others}; do
  case $cudashim_site in */*) ;; *) cudashim_site=./$cudashim_site ;; esac
  if test -f "$cudashim_site" && test -r "$cudashim_site"; then . "$cudashim_site"; fi
done
"""
_DEFAULT_SITES = '"$cudashim_prefix/share/config.site" "$cudashim_prefix/etc/config.site"'


def hidden_from(machine: Machine, argv: list[str]) -> dict[str, str | None]:
    """For make or Meson."""
    ours = [name for name, value in introduced(machine).items() if machine.getenv(name) == value]
    makefile = _makefiles(machine, argv) if argv[0].endswith("make") else ""
    return dict.fromkeys(name for name in (*ROOTS, "NVCC") if name in ours and not _has_no_default(makefile, name))


def for_configure(machine: Machine, nvcc: str) -> dict[str, str]:
    """A configure script takes a set NVCC for the user's choice, and stops looking. It reads CONFIG_SITE first."""
    others = shlex.join(machine.getenv("CONFIG_SITE").split()) or _DEFAULT_SITES
    script = text_file(machine, "config.site", _SITE_SCRIPT.format(nvcc=shlex.quote(nvcc), others=others))
    return {"CONFIG_SITE": script} if len(script.split()) == 1 else {}


def _makefiles(machine: Machine, argv: list[str]) -> str:
    """The text of those that this make is likely to read, itself or through a sub-make."""
    machine.never_cache()
    options = {word[:2]: word[2:] or after for word, after in zip(argv, [*argv[1:], ""])}
    folder = machine.absolute(options.get("-C", "."))

    def read(places: tuple[str, ...]) -> str:
        found = (
            path
            for place in places
            for name in _MAKEFILES
            for path in glob.iglob(f"{glob.escape(folder)}/{place}/{name}")
        )
        paths = [os.path.join(folder, options.get("-f", "")), *itertools.islice(found, _MAX_MAKEFILES)]
        readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
        return "\n".join(os.fsdecode(machine.read(path, _MAX_BYTES)) for path in readable)

    text = read((".", "*"))
    return f"{text}\n{read(('..', '../*'))}" if re.search(r"include .*\.\./", text) else text


def _has_no_default(makefile: str, name: str) -> bool:
    """Then it counts on its caller, whose `${CUDA_HOME:-...}` has passed our value on."""
    lines = [line for line in makefile.splitlines() if re.search(rf"\b{name}\b", line)]
    only_reads = not any(_DECIDES.search(line) or re.search(rf"\b{name}\s*[?:]?=", line) for line in lines)
    return bool(lines) and only_reads
