"""Asking the compilers which GPU architectures some options stand for."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.store.machine import Machine

_IMAGE_PREFIXES = {"elf": "sm", "ptx": "compute", "nvvm": "lto"}


def nvcc_images(machine: Machine, nvcc: str, options: list[str]) -> list[str] | None:
    """Such as ["sm_90", "compute_90"]; None if nvcc does not know an architecture."""
    output = _ask(machine, [nvcc, "--dryrun", "-c", "-x", "cu", os.devnull, *options], r"kind=(\w+),sm=(\w+)")
    return None if output is None else [f"{_IMAGE_PREFIXES[kind]}_{number}" for kind, number in output]


def clang_images(machine: Machine, clang: str, options: list[str]) -> list[str]:
    argv = [clang, "-###", "-c", "-nocudainc", "-nocudalib", *options, "-x", "cuda", os.devnull]
    # PTX shows in fatbinary's options, which older releases spell with "profile".
    output = _ask(machine, argv, r'("-target-cpu" "sm_|profile=compute_|kind=ptx,sm=)(\w+)')
    return list(dict.fromkeys(f"{'sm' if 'cpu' in kind else 'compute'}_{number}" for kind, number in output or []))


def _ask(machine: Machine, argv: list[str], pattern: str) -> list[tuple[str, str]] | None:
    def ask_compiler(inner: Machine) -> list[tuple[str, str]] | None:
        import re

        from cudashim.toolchain.probe import ask

        status, output = ask(inner, argv)
        unknown = re.search(r"Unsupported gpu architecture|is not defined for option 'gpu-", output)
        # "native" depends on this machine's GPUs, which no file's stamp tracks.
        if (status and not unknown) or any(word.endswith("native") for word in argv):
            inner.never_cache()
        return None if unknown else re.findall(pattern, output)

    return machine.cached(("architectures", argv, machine.cwd if argv[0][0] != "/" else ""), ask_compiler)
