"""Errors in a source or a header for which the machine is to blame."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from cudashim.cuda.versions import dotted
from cudashim.diagnosis.failure import outside_headers
from cudashim.diagnosis.failure.old_compiler import too_old
from cudashim.diagnosis.failure.project import BUILD_FILES, is_unpacked
from cudashim.diagnosis.failure.tool_errors import other_release
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import appended, command_line, quoted, short_path

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.attempt import Outcome
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.diagnosis.failure.reading import Reading

_ABSENT = re.compile(r"""error: (?:(\S+): No such file|'(.+)' file not found|cannot open source file "(.+)")""")
_INTEGER = r"\bu?int(?:8|16|32|64|ptr|max)_t\b"
_UNDEFINED_INTEGER = re.compile(
    rf"""(.+?)(?::\d+:\d+|\(\d+\)): error: (?=.*['"](?:std::)?({_INTEGER})['"])"""
    r".*(?:not name a type|not declared|not been declared|is undefined|no member|not a member|unknown type)"
)
# gcc 13's own headers stopped including <cstdint>.
_LEANER_SINCE = (13,)
_REMOVED_IN_13 = (
    r"\b(clockRate|memoryClockRate|deviceOverlap|kernelExecTimeoutEnabled|computeMode|maxTexture1DLinear)\b"
)
_NEEDS_STANDARD = re.compile(
    r"(?:#error|error:) .*?(?:C\+\+(\d\d) or later|requires? (?:at least )?C\+\+ ?(\d\d)|need C\+\+(\d\d))"
)
_UNKNOWN_STANDARD = re.compile(
    r"unrecognized command.line option '-std=\w+\+\+(\d\d)'|invalid value '\w+\+\+(\d\d)' in '-std"
    r"|-std=c\+\+(\d\d) flag is not supported with the configured host compiler"
)
_NVCC_LACKS_STANDARD = re.compile(r"Value 'c\+\+20' is not defined for option 'std'")
_STANDARDS = ("98", "03", "11", "14", "17", "20", "23", "26")
# A header of the C++ library -> the first gcc that has it.
_SINCE_GCC = {"filesystem": 8, "charconv": 8, "bit": 9, "span": 10, "concepts": 10, "ranges": 10, "compare": 10}
_SINCE_GCC.update(numbers=10, source_location=11, expected=12, format=13)
_BEYOND_NVCC = re.compile(
    r"""std_function\.h.*parameter packs not expanded|identifier "(_Float\d+x?|__builtin_\w+)" is undefined"""
)


def absent_header(outcome: Outcome) -> str:
    return "".join(found.groups("")) if (found := _ABSENT.search(outcome.first_error)) else ""


def is_suspect(reading: Reading) -> bool:
    """Tell whether the project's text has what one of these errors comes from."""
    toolkit = reading.compile.draft.toolkit
    is_13 = toolkit is not None and toolkit.version >= (13,)
    texts = reading.own_texts.values()
    return bool(_without_cstdint(reading)) or (
        is_13 and any(re.search(rf"(\.|->){_REMOVED_IN_13}", text) for text in texts)
    )


def check(reading: Reading, outcome: Outcome) -> Iterator[Finding]:
    compile, error = reading.compile, outcome.first_error
    toolchain, toolkit = compile.draft.toolchain, compile.draft.toolkit
    if not toolchain:
        return
    host, release = toolchain.host, toolkit.version if toolkit else ()
    compiler = f"{compile.host_compiler} ({host.driver.name} {dotted(host.version)})"
    header = absent_header(outcome)
    if found := _UNKNOWN_STANDARD.search(outcome.messages):
        yield too_old(compile, f"The build asks for C++{''.join(found.groups(''))}, which {compiler} lacks.")
    elif _NVCC_LACKS_STANDARD.search(outcome.messages):
        yield other_release(
            compile, "toolkit-too-old", f"The build asks for C++20, which CUDA {dotted(release)} lacks.", (12, 9)
        )
    elif "too old version of" in error or (
        host.driver.name == "gcc" and () < host.version < (_SINCE_GCC.get(header, 0),)
    ):
        yield too_old(compile, f"{compiler} is too old: {error}")
    elif header:
        yield from outside_headers.check(compile, header)
    elif found := _NEEDS_STANDARD.search(error):
        yield from _standard(reading, re.split(r"[:(]\d", error)[0], "".join(found.groups("")))
    elif (found := _UNDEFINED_INTEGER.match(error)) and _is_lean(compile):
        yield _cstdint(reading, compile.machine.tidy(found[1]), found[2], compiler)
    elif release >= (13,) and "cudaDeviceProp" in error and (found := re.search(_REMOVED_IN_13, error)):
        yield other_release(
            compile,
            "removed-from-cuda",
            f"The project uses cudaDeviceProp's {found[1]}, which CUDA 13 removed.",
            (12, 9),
        )
    elif release >= (12,) and "texture is not a template" in error and reading.is_own(error.partition("(")[0]):
        yield other_release(
            compile, "removed-from-cuda", "The project uses texture references, which CUDA 12 removed.", (11, 8)
        )
    elif compile.nvcc and _BEYOND_NVCC.search(error) and not reading.is_own(re.split(r"[:(]\d", error)[0]):
        summary = f"CUDA {dotted(release)} cannot read the headers of {compiler}: {error}"
        yield other_release(compile, "host-compiler-too-new", summary, (12, 9) if release < (12, 9) else (13, 0))


def _is_lean(compile: Compile) -> bool:
    """Tell whether the C++ library is libstdc++ 13 or later, whichever compiler uses it."""
    found = re.search(r"define _GLIBCXX_RELEASE (\d+)", compile.text("bits/c++config.h"))
    return found is not None and (int(found[1]),) >= _LEANER_SINCE


def _without_cstdint(reading: Reading) -> list[str]:
    using = [path for path, text in reading.own_texts.items() if re.search(_INTEGER, text)]
    using = [path for path in using if not re.search(r"cstdint|stdint\.h|inttypes", reading.own_texts[path])]
    return using if using and _is_lean(reading.compile) else []


def _cstdint(reading: Reading, path: str, name: str, compiler: str) -> Finding:
    compile = reading.compile
    shown = short_path(path, compile.machine.cwd)
    summary = f"{shown} uses {name} without including <cstdint>, which the headers of {compiler} no longer bring along."
    variables = ["NVCC_APPEND_FLAGS"]
    if compile.nvcc and not is_unpacked(path):
        return Finding("cstdint", summary, "Have nvcc include it:", [appended(variables[0], "-include cstdint")])
    if is_unpacked(path):
        # PyTorch compiles C++ with CFLAGS.
        variables += [
            "CXXFLAGS",
            *(["CFLAGS"] if any("TORCH_EXTENSION_NAME" in word for word in compile.words) else []),
        ]
        remedy = [appended(variable, "-include cstdint") for variable in variables]
        return Finding("cstdint", summary, "Have the compilers include it:", remedy)
    return Finding("cstdint", summary, "Add the line:", [command_line("sed", "-i", "1i #include <cstdint>", path)])


def _standard(reading: Reading, header: str, needed: str) -> Iterator[Finding]:
    compile = reading.compile
    machine = compile.machine
    given = re.findall(r"(?:^|\0)--?std[=\0]\w+\+\+(\d\d)", "\0".join(compile.words))[-1:]
    if reading.is_own(header) or needed not in _STANDARDS:
        return
    older = "|".join(_STANDARDS[: _STANDARDS.index(needed)])
    asked = f"asks for C++{given[0]}" if given else "leaves the compiler at an older one"
    summary = f"{os.path.normpath(header)} needs C++{needed}, and the build {asked}."
    setting = rf"(std=c\+\+|std=gnu\+\+|_std_|_STANDARD +)({older})\b"
    files = [path for name in BUILD_FILES if re.search(setting, machine.text(path := f"{reading.root}/{name}"))]
    flag = f"-std=c++{needed}"
    if files and not is_unpacked(reading.root):
        remedy = [command_line("sed", "-i", "-E", rf"s/{setting}/\1{needed}/g", *files)]
        yield Finding("old-standard", summary, "Change that in the build's files:", remedy)
        return
    remedy = [appended("NVCC_APPEND_FLAGS", flag)]
    if not compile.nvcc and not given:
        remedy.append(appended("CXXFLAGS", flag))
    elif not compile.nvcc:  # CXXFLAGS would come before the build's own flag, and the last one counts.
        script = f"{machine.getenv('HOME')}/std{needed}-{os.path.basename(compile.draft.compiler)}"
        lines = command_line("printf", r"%s\n", "#!/bin/sh", f'exec {quoted(compile.draft.compiler)} "$@" {flag}')
        remedy += [f"{lines} > {quoted(script)}", command_line("chmod", "+x", script), f"export CXX={quoted(script)}"]
    yield Finding("old-standard", summary, "Overrule it:", remedy)
