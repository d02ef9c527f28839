"""`cudashim doctor`."""

from __future__ import annotations

import argparse

from cudashim.cli.reports.as_json import add_json_option, print_json
from cudashim.diagnosis.doctor.checkup import checkup
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="also list every toolkit, compiler and note")


def main(options: argparse.Namespace, machine: Machine) -> int:
    data = checkup(machine)
    if options.json:
        print_json(data)
    else:
        from cudashim.cli.reports.doctor import DoctorReport

        DoctorReport(machine).draw(data, options.verbose)
    return int(data["status"] != "ok")
