"""Variables whose values stop a build before any header is read."""

from __future__ import annotations

import itertools
import os
from typing import TYPE_CHECKING

from cudashim.compilers.lookup import compiler_in, variable_words, which
from cudashim.compilers.names import is_compiler
from cudashim.compilers.nvcc import FLAG_VARIABLES
from cudashim.compilers.probe import ask
from cudashim.diagnosis.finding import Finding

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.system.machine import Machine


def missing_compilers(machine: Machine, has_cuda: bool) -> Iterator[Finding]:
    for name in ("CUDACXX", "CUDAHOSTCXX", *(["CXX"] if has_cuda else [])):
        value = machine.getenv(name)
        # nvcc also takes the directory of a host compiler.
        if not value or machine.is_program(value) or (name == "CUDAHOSTCXX" and machine.is_dir(value)):
            continue
        words = list(itertools.takewhile(lambda word: not word.startswith("-"), variable_words(machine, name)))
        # The first may be a launcher.
        for program in (*words[:1], *filter(is_compiler, words[1:])):
            if not machine.is_program(which(machine, program) or ""):
                summary = f"{name} names {program}, and there is no such program."
                advice = "CMake will not configure. Correct the variable, or:"
                yield Finding("no-such-compiler", summary, advice, [f"unset {name}"])


def refused_flags(machine: Machine, nvcc: str) -> Iterator[Finding]:
    """The launcher's probe leaves these variables out, so this takes a dry run of its own."""
    given = {name: value for name in FLAG_VARIABLES if (value := machine.getenv(name))}
    host = compiler_in(machine, "CUDAHOSTCXX")

    def complaint(variables: dict[str, str]) -> str:
        argv = [nvcc, *(["-ccbin", host] if host else []), "--dryrun", "-c", "trial.cu"]
        status, output = ask(machine, argv, variables)
        lines = [line for line in output.splitlines() if line.strip() and not line.startswith("#$")]
        return " ".join(lines[-1].split()) if status and lines else ""

    said = complaint(given) if given else ""
    if said and said != complaint({}):
        names = [name for name, value in given.items() if complaint({name: value}) == said] or list(given)
        summary = f"{nvcc} refuses the flags in {' and '.join(names)}, so every compile fails: {said}"
        yield Finding("refused-flags", summary, "Take that flag out, or drop them all:", [f"unset {' '.join(names)}"])


def unusable_temporary_directory(machine: Machine) -> Iterator[Finding]:
    """gcc falls back on another directory, but nvcc does not."""
    folder = machine.getenv("TMPDIR")
    if folder and not (machine.is_dir(folder) and os.access(machine.absolute(folder), os.W_OK)):
        why = "cannot be written to" if machine.identity(folder) else "does not exist"
        summary = f"nvcc keeps its temporary files in TMPDIR={folder}, which {why}."
        yield Finding("temporary-directory", summary, "Use the default one:", ["unset TMPDIR"])
