"""`cudashim config`: the effective policy, as TOML with each part's origin in a comment."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator

from cudashim.policy.discovery import load_policy
from cudashim.policy.layers import site_files, user_file
from cudashim.policy.model import Policy
from cudashim.system.machine import Machine


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="also look for a cudashim.toml above this file")


def main(options: argparse.Namespace, machine: Machine) -> int:
    print("\n".join(_lines(load_policy(machine, [options.source] if options.source else []))))
    return 0


def _lines(policy: Policy) -> Iterator[str]:
    yield "# Layers, the later over the earlier:"
    yield from (f"#   {path}" for path in policy.files)
    if user_file() not in policy.files:
        yield f"# Your own policy would be read from {user_file()}"
    if not set(site_files()) & set(policy.files):
        yield f"# A policy for all users would be read from {site_files()[-1]}"
    yield from (f"# Ignored, because another user owns it: {path}" for path in policy.untrusted)
    yield from (f'# Rule "{name}" is switched off by {path}' for name, path in policy.data["disabled"].items())
    if policy.groups:
        yield "\n[groups]"
        for name, group in policy.data["groups"].items():
            yield f"{_toml(name)} = {_toml(group['written'])}  # {group['file']}"
    for rule in policy.data["rules"].values():
        yield f"\n[[{rule['table']}]]  # {rule['file']}"
        for key in dict.fromkeys(["name", *rule]):
            if key not in ("table", "file", "globs"):
                yield f"{key} = {_toml(rule[key])}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
