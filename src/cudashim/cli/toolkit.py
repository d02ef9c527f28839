"""`cudashim toolkit list|install|remove`."""

from __future__ import annotations

import argparse
import os

from cudashim.cli.hook_options import say
from cudashim.cli.reports.console import BAD, Cell, Report, table, text
from cudashim.cuda.finder import downloads, installations
from cudashim.cuda.versions import dotted
from cudashim.provision import assembly, store
from cudashim.provision.candidates import defect
from cudashim.provision.toolchain import Provision, release_in
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    actions.add_parser("list", help="show the toolkits on this machine").set_defaults(action=_list)
    install = actions.add_parser("install", help="download a toolkit from conda-forge, and a gcc if it needs one")
    install.add_argument("release", metavar="RELEASE", help="such as 12.8, or 12 for the one that fits best")
    install.add_argument("--math", action="store_true", help="also cuBLAS, cuFFT, cuRAND, cuSOLVER and cuSPARSE")
    install.set_defaults(action=_install)
    remove = actions.add_parser("remove", help="delete something that cudashim downloaded")
    remove.add_argument("release", metavar="RELEASE", help="such as 12.8, or a name from `list`, such as gcc-13")
    remove.set_defaults(action=_remove)


def main(options: argparse.Namespace, machine: Machine) -> int:
    options.action(options, machine)
    return 0


def _list(options: argparse.Namespace, machine: Machine) -> None:
    report, rows = Report(machine), table(">CUDA", "Where", "Found by")
    found = installations(machine)
    for one in found:
        problem = defect(machine, one)
        where = Cell(text(report.path(one.root)), text(problem, BAD) if problem else None)
        rows.add_row(dotted(one.toolkit.version if one.toolkit else ()), where, Cell(text(", ".join(one.found_by))))
    if found:
        report.show(rows)
    else:
        report.say("No CUDA toolkit was found. `cudashim toolkit install RELEASE` downloads one.")
    if others := [prefix for prefix in downloads(machine) if prefix not in {one.root for one in found}]:
        report.heading("Also downloaded")
        for prefix in others:
            report.say(f"{os.path.basename(prefix)}  {report.path(prefix)}", indent=2)


def _install(options: argparse.Namespace, machine: Machine) -> None:
    release = release_in(options.release)
    if not release:
        raise UsageError(f'toolkit install: "{options.release}" is not a release such as 12.8')
    toolkit = Provision(machine, [], [], False, say).install(release, options.math)
    name = dotted(toolkit.version)
    say(f"CUDA {name} is in {toolkit.root}; build with `cudashim run --toolkit {name} -- CMD`")


def _remove(options: argparse.Namespace, machine: Machine) -> None:
    release = dotted(release_in(options.release))
    present = [(os.path.basename(prefix), prefix) for prefix in downloads(machine)]
    meant = [name.removeprefix("cuda-") for name, _ in present if name.startswith(f"cuda-{release}.")]
    release = meant[0] if len(meant) == 1 else release
    doomed = [prefix for name, prefix in present if name in (options.release, f"cuda-{release}", f"math-{release}")]
    if not doomed:
        names = ", ".join(name for name, _ in present) or "nothing"
        raise UsageError(f'toolkit remove: "{options.release}" names no one download; cudashim has downloaded {names}')
    for prefix in doomed:
        store.remove(prefix, say)
        assembly.forget(machine, prefix)
        say(f"removed {prefix}")
