"""Reading one policy file, and refusing anything it should not say."""

from __future__ import annotations

import os

from cudashim.policy.model import BUILT_IN_GROUPS, CUDA_SCOPES, REPAIRS, WHOLE_DIRECTORY_SCOPES
from cudashim.system.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from cudashim.system.machine import Machine

MAX_BYTES = 256 * 1024
# key -> its type, or the strings it may be. A `list` is of strings, and may be written as one string.
_TOP = {"use": list, "disable": list, "with_cuda": bool, "groups": dict}
_RULES: dict[str, dict[str, Any]] = {
    "order": {
        "name": str,
        "first": list,
        "then": list,
        "except": list,
        "headers": WHOLE_DIRECTORY_SCOPES + CUDA_SCOPES,
    },
    "arch": {"name": str, "files": list, "min": int, "max": int, "drop_unknown": bool},
    "add": {"name": str, "when": ("named", "always")},
    "repair": {"name": REPAIRS},
}
_REQUIRED = {"order": ("first", "then"), "arch": (), "add": ("name", "when"), "repair": ("name",)}
_EXPECTED = {
    str: "a string",
    list: "a string or a list of strings",
    int: "a whole number such as 70",
    bool: "true or false",
    dict: "a table",
}


def read_file(machine: Machine, path: str) -> dict[str, Any]:
    """Return a file's settings, with its rules listed under "rules" and its globs made absolute."""
    document = _parse(machine, path)
    tables = {table: document.pop(table, []) for table in _RULES}
    settings = _checked(document, {**_TOP, **dict.fromkeys(_RULES)}, f"{path}:")
    groups = settings.get("groups", {})
    settings["groups"] = {}
    for name, globs in _checked(groups, dict.fromkeys(groups, list), f"{path}: [groups]:").items():
        if name in _TOP:
            raise UsageError(f'{path}: [groups]: "{name}" is a setting; move it above the first table')
        if name in BUILT_IN_GROUPS:
            raise UsageError(f'{path}: [groups]: "{name}" is a built-in group; choose another name')
        settings["groups"][name] = {"globs": _absolute(machine, globs, path), "written": globs, "file": path}
    settings["rules"] = []
    for table, rows in tables.items():
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise UsageError(f'{path}: "{table}" must be written [[{table}]], with two brackets')
        settings["rules"] += [_rule(machine, table, row, path, number) for number, row in enumerate(rows, 1)]
    return settings


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name.lower(), list(known), 1)
    return f'unknown {what} "{name}"' + (f' (did you mean "{close[0]}"?)' if close else f" (known: {', '.join(known)})")


def _parse(machine: Machine, path: str) -> dict[str, Any]:
    import tomli

    if machine.identity(path) and not machine.is_file(path) and path != os.devnull:
        raise UsageError(f"{path}: a policy must be a regular file")
    try:
        data = machine.read(path, MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}: a policy may be at most {MAX_BYTES >> 10} KiB")
        return tomli.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error
    except (ValueError, RecursionError) as error:
        last_line = len(data.splitlines())
        raise UsageError(f"{path}: {error}".replace("at end of document", f"at the end, line {last_line}")) from error


def _checked(table: dict[str, Any], keys: dict[str, Any], where: str) -> dict[str, Any]:
    checked = {}
    for key, value in table.items():
        if key not in keys:
            hint = "; move it above the first table" if key in _TOP else ""
            raise UsageError(f"{where} {unknown('key', key, keys)}{hint}")
        kind = keys[key]
        value = [value] if kind is list and isinstance(value, str) else value
        if isinstance(kind, tuple):
            if value not in kind:
                raise UsageError(f'{where} "{key}" must be one of {", ".join(kind)}')
        elif type(value) is not kind or (kind is list and not all(isinstance(item, str) for item in value)):
            raise UsageError(f'{where} "{key}" must be {_EXPECTED[kind]}')
        elif kind is list and not all(item and "\0" not in item for item in value):
            raise UsageError(f'{where} "{key}" has an empty or invalid string')
        checked[key] = value
    return checked


def _rule(machine: Machine, table: str, row: dict[str, Any], path: str, number: int) -> dict[str, Any]:
    where = f"{path}: [[{table}]] {number}:"
    rule = _checked(row, _RULES[table], where)
    for key in _REQUIRED[table]:
        if not rule.get(key):
            raise UsageError(f'{where} "{key}" is missing')
    if table == "order":
        rule.setdefault("name", f"{'+'.join(rule['first'])}-before-{'+'.join(rule['then'])}")
    elif table == "arch":
        limits = [f"{key}-{rule[key]}".removesuffix("-True") for key in ("min", "max", "drop_unknown") if key in rule]
        if not limits:
            raise UsageError(f'{where} it needs "min", "max" or "drop_unknown"')
        if any(rule.get(key, 10) < 10 for key in ("min", "max")):
            raise UsageError(f'{where} "min" and "max" are numbers as in sm_70: write 70, not 7')
        if rule.get("min", 0) > rule.get("max", rule.get("min", 0)):
            raise UsageError(f'{where} "min" is above "max"')
        if rule.get("files") == []:
            raise UsageError(f'{where} "files" is empty; leave it out to mean every file')
        rule.setdefault("name", " ".join([*rule.get("files", []), *limits]))
        rule["globs"] = _absolute(machine, rule.get("files", []), path)
    return {**rule, "table": table, "file": path}


def _absolute(machine: Machine, globs: list[str], policy_file: str) -> list[str]:
    """Return each glob from the root, both as written and with the links in its literal start resolved."""
    from glob import escape, has_magic

    absolute = []
    for glob in globs:
        names = glob.split("/")
        literal = next((count for count, name in enumerate(names) if has_magic(name)), len(names))
        start = "/".join([*names[:literal], ""]) if literal else ""
        start = os.path.normpath(os.path.join(os.path.dirname(policy_file), os.path.expanduser(start)))
        for spelling in (start, machine.real(start)):
            absolute.append(os.path.normpath(os.path.join(escape(spelling), *names[literal:])))
    return list(dict.fromkeys(absolute))
