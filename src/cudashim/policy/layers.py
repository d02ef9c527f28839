"""Merging the policy files, the later over the earlier."""

from __future__ import annotations

import os

from cudashim.policy.discovery import FILE_NAME
from cudashim.policy.model import BUILT_IN_GROUPS
from cudashim.policy.schema import read_file, unknown
from cudashim.system.errors import UsageError
from cudashim.system.installation import data_file, reach_libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.system.machine import Machine


def merge_layers(machine: Machine, project: str | None, chosen: str, with_cuda: bool) -> dict[str, Any]:
    reach_libraries()
    paths = [_shipped()["default"]]
    paths += filter(machine.identity, [*site_files(), user_file()])
    if project:
        paths.append(project)
    if chosen:
        path = os.path.normpath(machine.absolute(os.path.expanduser(chosen)))
        if not machine.identity(path) and chosen not in _shipped():
            raise UsageError(f"CUDASHIM_CONFIG: {chosen}: no such file or shipped policy ({', '.join(_shipped())})")
        paths.append(path if machine.identity(path) else _shipped()[chosen])

    policy: dict[str, Any] = {"files": [], "groups": {}, "rules": {}, "disabled": {}}
    for path in paths:
        _add_layer(machine, policy, path)
    if with_cuda:
        _set_with_cuda(policy, True, "--with-cuda")
    orders = [rule for rule in policy["rules"].values() if rule["table"] == "order"]
    _check_groups(orders, [*BUILT_IN_GROUPS, *policy["groups"]])
    _check_consistent(orders)
    return policy


def site_files() -> list[str]:
    """Return the places of an administrator's policy, the one that counts most last."""
    import platformdirs

    folders = platformdirs.site_config_dir("cudashim", multipath=True).split(os.pathsep)
    return [os.path.join(folder, FILE_NAME) for folder in reversed(folders)]


def user_file() -> str:
    import platformdirs

    return os.path.join(platformdirs.user_config_dir("cudashim"), FILE_NAME)


def _shipped() -> dict[str, str]:
    folder = data_file("config")
    return {name.removesuffix(".toml"): f"{folder}/{name}" for name in sorted(os.listdir(folder))}


def _add_layer(machine: Machine, policy: dict[str, Any], path: str) -> None:
    settings = read_file(machine, path)
    for name in settings.get("use", []):
        if name not in _shipped():
            raise UsageError(f"{path}: use: {unknown('shipped policy', name, _shipped())}")
        _add_layer(machine, policy, _shipped()[name])
    policy["files"].append(path)
    policy["groups"].update(settings["groups"])
    seen = set()
    for rule in settings["rules"]:
        if rule["name"] in seen:
            raise UsageError(f'{path}: two rules are named "{rule["name"]}"; give one another "name"')
        seen.add(rule["name"])
        policy["rules"][rule["name"]] = rule
        policy["disabled"].pop(rule["name"], None)
    if "with_cuda" in settings:
        _set_with_cuda(policy, settings["with_cuda"], path)
    for name in settings.get("disable", []):
        if policy["rules"].pop(name, None) is None and name not in policy["disabled"]:
            raise UsageError(f"{path}: disable: {unknown('rule', name, policy['rules'])}")
        policy["disabled"][name] = path


def _set_with_cuda(policy: dict[str, Any], enabled: bool, source: str) -> None:
    policy["rules"].pop("with-cuda", None)
    if enabled:
        policy["rules"]["with-cuda"] = {"table": "add", "name": "with-cuda", "when": "always", "file": source}


def _check_groups(orders: list[dict[str, Any]], known: list[str]) -> None:
    names = set(known)
    for rule in orders:
        for key in ("first", "then", "except"):
            for group in rule.get(key, []):
                if group not in names:
                    raise UsageError(f'{rule["file"]}: rule "{rule["name"]}": {key}: {unknown("group", group, known)}')


def _check_consistent(orders: list[dict[str, Any]]) -> None:
    from graphlib import CycleError, TopologicalSorter

    # Rules are nodes too, so that a cycle names them.
    graph: TopologicalSorter[object] = TopologicalSorter()
    for number, rule in enumerate(orders):
        graph.add(number, *rule["first"])
        for group in rule["then"]:
            graph.add(group, number)
    try:
        graph.prepare()
    except CycleError as error:
        rules = [orders[node] for node in sorted({node for node in error.args[1] if isinstance(node, int)})]
        named = " and ".join(f'"{rule["name"]}" ({rule["file"]})' for rule in rules)
        if len(rules) == 1:
            raise UsageError(f"rule {named} puts a group before itself") from None
        raise UsageError(f'rules {named} contradict each other; switch one off with disable = ["NAME"]') from None
