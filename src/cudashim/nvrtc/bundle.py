"""From a source to a checked bundle: survey the includes, expand them, compile the result."""

from __future__ import annotations

from typing import NamedTuple

from cudashim.compilers.source_text import notices, quoted
from cudashim.cuda.versions import dotted
from cudashim.nvrtc.check import Checker
from cudashim.nvrtc.compiler import Nvrtc
from cudashim.nvrtc.expand import expand
from cudashim.nvrtc.header import Header
from cudashim.nvrtc.host_macros import HostMacros
from cudashim.nvrtc.installation import Installation
from cudashim.nvrtc.once import refuse_once_by_macro
from cudashim.nvrtc.search import SearchPath
from cudashim.nvrtc.survey import Surveyor
from cudashim.nvrtc.trace import Tracer
from cudashim.version import VERSION

# Without --arch, the check compiles for the architecture nearest to this, which has most features and drops few.
_CHECKED_BY_DEFAULT = 90


class Bundle(NamedTuple):
    text: str
    headers: list[str]
    """These are the paths of the files in it, apart from the source."""
    notes: list[str]


def make_bundle(
    installation: Installation, search: SearchPath, architectures: list[str], options: list[str], kind: str | None
) -> Bundle:
    """Return a checked bundle. With no `architectures`, it serves all that this NVRTC and the headers accept."""
    nvrtc = Nvrtc(installation.nvrtc())
    known = {f"compute_{number}": number for number in nvrtc.architectures}
    tracer = Tracer(nvrtc, search, options)
    survey = Surveyor(tracer, architectures or list(known), all_required=bool(architectures)).survey()
    refuse_once_by_macro(survey.root)
    headers = list(dict.fromkeys(inclusion.header for inclusion in survey.root.walk()))
    facts = {
        "Source": quoted(search.source.label),
        "Toolkit": f"CUDA {dotted(installation.toolkit.version)}, NVRTC {dotted(nvrtc.version)}",
        "CCCL": f"CUB {dotted(search.cccl_version)}",
        "Architectures": " ".join(survey.architectures),
        "Options": " ".join(map(quoted, options)) or "none",
    }
    macros = HostMacros(survey.root, lambda names: tracer.built_in(names, survey.architectures[-1]))
    text = _preamble(facts, headers) + expand(survey.root, search, macros)
    checked = architectures or [min(survey.architectures, key=lambda name: abs(known[name] - _CHECKED_BY_DEFAULT))]
    notes = Checker(nvrtc, search, survey.root, macros, options).check(text, checked, kind)
    return Bundle(text, [header.path for header in headers[1:]], survey.notes + notes)


def _preamble(facts: dict[str, str], headers: list[Header]) -> str:
    lines = [f"// Made by cudashim {VERSION} for NVRTC. Do not edit: change the source and bundle again."]
    lines += (f"// {name}: {value}" for name, value in facts.items())
    distinct = dict.fromkeys(notice for header in headers if header.is_library for notice in notices(header.text))
    if distinct:
        lines += ["", "// The CUDA headers below have lost their comments. These are their licence notices.", ""]
    return "\n".join([*lines, *(f"{notice}\n" for notice in distinct), ""])
