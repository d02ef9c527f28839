"""A host compiler or a C library that is newer than the toolkit can work with."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cudashim.diagnosis.checks.other_compilers import versioned
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.pasting import quoted
from cudashim.toolchain.versions import dotted, macro_number

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.checks.compile import Compile

# family -> its name, and the test in crt/host_config.h that refuses newer ones
_LIMITS = {
    "gcc": ("g++", re.compile(r"^#\s*if __GNUC__ (>=?) (\d+)\s*$", re.M)),
    "clang": ("clang++", re.compile(r"^#\s*if \(__clang_major__ (>=?) +(\d+)\).*\s+#error -- unsupported clang", re.M)),
}
# The functions that CUDA declares, and the glibc 2.N that began to declare them `noexcept`.
_NEW_IN_GLIBC = {"cospi": 41, "rsqrt": 42}
_USE_CONDA_COMPILER = 'export NVCC_APPEND_FLAGS="$NVCC_APPEND_FLAGS -ccbin $CONDA_PREFIX/bin/g++"'


def check(compile: Compile) -> Iterator[Finding]:
    toolchain, toolkit, nvcc = compile.plan.toolchain, compile.plan.toolkit, compile.nvcc
    if not (nvcc and toolchain and toolkit and compile.is_cuda):
        return
    cuda = f"CUDA {dotted(toolkit.version)}"
    host = toolchain.host
    newest = _newest(compile, host.family)
    allowed = any(word.lstrip("-") == "allow-unsupported-compiler" for word in compile.words)
    if newest and host.version[:1] > (newest,) and not allowed:
        yield Finding(
            "host-compiler-too-new",
            f"nvcc's host compiler {nvcc.host_compiler} is {host.family} {dotted(host.version)},"
            f" and {cuda} supports {host.family} up to {newest}.",
            "Give nvcc an older one, in place of any -ccbin that you set:",
            _installed(compile) or _from_conda(compile),
        )
    libc = compile.holder("features.h")
    minor = (macro_number(compile.machine, f"{libc}/features.h", "__GLIBC_MINOR__") or 0) if libc else 0
    for function in (name for name, since in _NEW_IN_GLIBC.items() if minor >= since):
        if re.search(rf"^extern .* {function}\(double x\);", compile.text("crt/math_functions.h"), re.M):
            yield Finding(
                "glibc-too-new",
                f"glibc 2.{minor} is too new for {cuda}: both declare {function}, with different exception"
                " specifications.",
                "Move to a newer toolkit, or give nvcc a host compiler that brings an older glibc:",
                _from_conda(compile),
            )
            return


def _newest(compile: Compile, family: str) -> int | None:
    test = _LIMITS[family][1].search(compile.text("crt/host_config.h"))
    return int(test[2]) - (test[1] == ">=") if test else None


def _installed(compile: Compile) -> list[str]:
    for family, (name, _) in _LIMITS.items():
        newest = _newest(compile, family) or 0
        if fitting := [path for major, path in versioned(compile.machine, name).items() if major <= newest]:
            flag = quoted(f' -ccbin "{fitting[-1]}"' if " " in fitting[-1] else f" -ccbin {fitting[-1]}")
            return [f"export CUDAHOSTCXX={quoted(fitting[-1])}", f'export NVCC_APPEND_FLAGS="$NVCC_APPEND_FLAGS"{flag}']
    return []


def _from_conda(compile: Compile) -> list[str]:
    newest = _newest(compile, "gcc")
    return [
        f"conda install -c conda-forge gxx{f'={newest}' if newest else ''} 'sysroot_linux-64<2.41'",
        _USE_CONDA_COMPILER,
    ]
