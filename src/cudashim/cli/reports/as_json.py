"""The --json form of every report."""

from __future__ import annotations

import argparse
import json
from typing import Any

# Raised when a key is removed or changes its meaning.
FORMAT = 1


def add_json_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the report")


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps({"format": FORMAT, **report}, indent=2))
