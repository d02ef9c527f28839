"""The report of `explain`."""

from __future__ import annotations

import itertools
import os
from typing import TYPE_CHECKING, Any

from cudashim.cli.reports.console import BAD, CAUTION, GOOD, QUIET, Cell, Report, table, text
from cudashim.diagnosis.pasting import command_line, counted

if TYPE_CHECKING:
    from cudashim.system.machine import Machine

_TOOLKIT = "<toolkit>"
_NAMES_SHOWN = 3
_BOOKKEEPING = ("CUDASHIM_PLANNED", "CUDASHIM_SEEN", "PATH")


class ExplainReport(Report):
    def __init__(self, machine: Machine, data: dict[str, Any]) -> None:
        super().__init__(machine)
        self._data = data

    def draw(self) -> None:
        data = self._data
        self._headline()
        self._rules()
        if data["header"]:
            self._trace(data["header"])
        elif data["after"]:
            self._contested()
        self.findings(data["findings"])
        explained = any(finding["kind"] == "wrong-nvcc" for finding in data["findings"])
        for warning in data["warnings"]:
            if not (explained and "wrong nvcc" in warning):
                self.say(f"Warning: {warning}", CAUTION)
        self._command()
        self.gap()
        self.say(f"Compiler: {self.path(data['compiler'])}")
        if toolkit := data["toolkit"]:
            self.say(f"Toolkit:  CUDA {toolkit['version']}, {_TOOLKIT} = {self.path(toolkit['root'])}")
        if data["after"] and not data["header"]:
            self._order()

    def _headline(self) -> None:
        data = self._data
        rules = len({fix["rule"] for fix in data["fixes"]})
        if rules:
            self.say(f"cudashim changes this command, by {counted(rules, 'rule')}.", f"bold {GOOD}")
        else:
            why = f": {data['stood_aside']}" if data["stood_aside"] else ""
            self.say(f"cudashim changes nothing{why}.", "bold")

    def _command(self) -> None:
        data = self._data
        self.heading("Command" if data["command"][1:] != data["argv"][1:] else "Command (unchanged)")
        settings = [word for name in data["unset"] for word in ("-u", name)]
        # The others only keep cudashim from meeting the same call again.
        settings += [f"{name}={value}" for name, value in data["set"].items() if name not in _BOOKKEEPING]
        self.commands([command_line(*(["env", *settings] if settings else []), *data["command"])], indent=2)
        if absent := [view for view in data["views"] if not self._machine.is_dir(view)]:
            self.say(
                f"It names {counted(len(absent), 'view')} that `explain` does not write, so it cannot be pasted yet."
                " Run the original command once with `cudashim` in front.",
                CAUTION,
                indent=2,
            )

    def _folder(self, path: str) -> str:
        path = self._machine.tidy(os.path.join(self._data["directory"], path))
        root = self._data["toolkit"]["root"] if self._data["toolkit"] else "/usr"
        return _TOOLKIT + path[len(root) :] if root != "/usr" and path.startswith(f"{root}/") else self.path(path)

    def _order(self) -> None:
        before, after = self._data["before_details"], self._data["after_details"]
        changed = self._data["before"] != self._data["after"]
        self.heading("Search order of #include <...>" + ("" if changed else " (unchanged)"))
        rows = table(">#", "Before", "After") if changed else table(">#", "Directory", "Group", "Origin")
        for number, (old, new) in enumerate(itertools.zip_longest(before, after), 1):
            if changed:
                rows.add_row(str(number), self._cell(old), self._cell(new))
            else:
                rows.add_row(
                    str(number),
                    Cell(text(self._folder(old["path"]))),
                    *map(text, (", ".join(old["groups"]), old["origin"])),
                )
        for column in rows.columns[1:] if changed else ():
            column.ratio, rows.expand = 1, True
        self.show(rows)

    def _cell(self, directory: dict[str, Any] | None) -> Cell:
        if directory is None:
            return Cell()
        origin = "our flag" if directory["origin"] == "cudashim" else directory["origin"]
        return Cell(
            text(self._folder(directory["path"]), GOOD if directory["rules"] else ""),
            text(f"  {'+'.join(directory['groups'])}, {origin}", QUIET),
            *(text(f"  rule {rule}", GOOD) for rule in directory["rules"]),
        )

    def _contested(self) -> None:
        # The hundred runtime headers of two directories make one row.
        groups: dict[str, list[dict[str, Any]]] = {}
        for contest in self._data["contested"]:
            groups.setdefault(repr([contest[key] for key in ("before", "winner", "losers")]), []).append(contest)
        if not groups:
            return
        self.heading("Contested headers")
        rows = table("Header", "Wins", "Loses")
        rows.columns[0].max_width = 22
        for group in groups.values():
            first, hidden = group[0], len(group) - _NAMES_SHOWN
            names = Cell(
                *(text(contest["name"]) for contest in group[:_NAMES_SHOWN]),
                text(f"and {hidden} more") if hidden > 0 else None,
            )
            losers = [
                self._copy(loser, BAD if loser == first["before"] else "", loser == first["before"])
                for loser in first["losers"]
            ]
            rows.add_row(
                names,
                self._copy(first["winner"], GOOD, False),
                Cell(*(line for loser in losers for line in loser.lines)),
            )
        self.show(rows)

    def _copy(self, copy: dict[str, Any], style: str, won_before: bool) -> Cell:
        label = ", ".join(filter(None, [copy["release"], "won before" if won_before else ""]))
        return Cell(
            text(label, style) if label else None, text(self._folder(copy["directory"]), QUIET if label else "")
        )

    def _trace(self, trace: dict[str, Any]) -> None:
        for side, title in (("before", "without cudashim"), ("after", "with cudashim")):
            self.heading(f"<{trace['name']}> {title}")
            if not trace[side]:
                self.say("not found in any directory", BAD, indent=2)
            for index, copy in enumerate(trace[side]):
                path = f"{self._folder(copy['directory'])}/{trace['name']}"
                self.say(f"{'hidden' if index else 'wins  '} {path}", "" if index else GOOD, indent=2)
                if about := ", ".join(filter(None, [copy["release"], copy["package"]])):
                    self.say(about, QUIET, indent=9)

    def _rules(self) -> None:
        folders = sorted({*self._data["before"], *self._data["after"]}, key=len, reverse=True)
        rule = ""
        for fix in self._data["fixes"]:
            named = next((folder for folder in folders if fix["detail"].endswith(f" {folder}")), None)
            detail = fix["detail"].removesuffix(named) + self._folder(named) if named else fix["detail"]
            subject = f"{self._folder(fix['path'])} " if fix["path"] else ""
            if fix["rule"] != rule:
                self.say(f"{(rule := fix['rule'])}:", GOOD, indent=2)
            self.say(subject + detail, indent=4)
