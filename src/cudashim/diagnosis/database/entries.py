"""Reading and writing the entries of a compile_commands.json, one at a time."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING, Any

from cudashim.diagnosis.database.command_text import CommandText
from cudashim.system.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Iterator

FILE_NAME = "compile_commands.json"
MAX_BYTES = 2 << 30
_BLANKS = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Entry:
    def __init__(self, fields: dict[str, Any], words: list[str], directory: str, start: int, end: int) -> None:
        self.fields = fields
        self.words = words
        self.directory = directory
        # Its extent in the database's text.
        self.start = start
        self.end = end

    @property
    def source(self) -> str:
        return os.path.join(self.directory, self.fields["file"])


class Database:
    def __init__(self, path: str) -> None:
        """`path` is the file, or the build directory that has it."""
        self.path = os.path.join(path, FILE_NAME) if os.path.isdir(path) else path
        self._folder = os.path.dirname(os.path.abspath(self.path))
        self._commands = CommandText()
        too_large = UsageError(f"{self.path}: a compilation database cannot be larger than {MAX_BYTES >> 30} GiB")
        with open(self.path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise too_large
            data = file.read(-1 if os.path.isfile(self.path) else MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise too_large
        self.text = data.decode("utf-8-sig", "surrogateescape")

    def __iter__(self) -> Iterator[Entry]:
        text = self.text
        position = self._skip(0)
        if not text.startswith("[", position):
            encoding = "; save it as UTF-8" if "\0" in text[:4] else ""
            raise self.error(position, f'expected "[": a compilation database is a JSON array{encoding}')
        position = self._skip(position + 1)
        more = not text.startswith("]", position)
        number = 0
        while more:
            number += 1
            try:
                fields, end = _DECODER.raw_decode(text, position)
                entry = self._entry(fields, position, end)
            except json.JSONDecodeError as error:
                raise self.error(error.pos, f"not valid JSON: {error.msg.removesuffix(' at')}") from None
            except RecursionError:
                raise self.error(position, f"entry {number} is nested too deeply") from None
            except ValueError as error:
                raise self.error(position, f"entry {number}: {error}") from None
            yield entry
            position = self._skip(end)
            if more := text.startswith(",", position):
                position = self._skip(position + 1)
        if not text.startswith("]", position):
            raise self.error(position, 'not valid JSON: expected "," or "]"')
        if (position := self._skip(position + 1)) < len(text):
            raise self.error(position, "not valid JSON: text follows the array")

    def written(self, entry: Entry, words: list[str]) -> bytes:
        """An entry's JSON with another command, in whichever forms it had."""
        fields = dict(entry.fields)
        if words != entry.words:
            if "arguments" in fields:
                fields["arguments"] = words
            if "command" in fields:
                fields["command"] = self._commands.join(words)
        try:
            lines = ",\n".join(f"    {_ENCODER.encode(key)}: {_ENCODER.encode(value)}" for key, value in fields.items())
            return f"  {{\n{lines}\n  }}".encode(errors="surrogateescape")
        except (RecursionError, UnicodeError) as error:
            raise self.error(entry.start, f"cannot write this entry again: {error}") from None

    def error(self, position: int, problem: str) -> UsageError:
        line = self.text.count("\n", 0, position) + 1
        column = position - self.text.rfind("\n", 0, position)
        return UsageError(f"{self.path}: line {line}, column {column}: {problem}")

    def _skip(self, position: int) -> int:
        blanks = _BLANKS.match(self.text, position)
        return blanks.end() if blanks else position

    def _entry(self, fields: object, start: int, end: int) -> Entry:
        if not isinstance(fields, dict):
            raise ValueError("expected an object")
        for key in ("directory", "file", *(["command"] if "arguments" not in fields else [])):
            if not isinstance(fields.get(key), str):
                absent = 'has neither "command" nor "arguments"' if key == "command" else f'has no "{key}"'
                raise ValueError(f'"{key}" must be a string' if key in fields else f"it {absent}")
        words = fields["arguments"] if "arguments" in fields else self._commands.split(fields["command"])
        if not isinstance(words, list) or not set(map(type, words)) <= {str}:
            raise ValueError('"arguments" must be a list of strings')
        if not words or not words[0]:
            raise ValueError("its command is empty")
        if b"\0" in os.fsencode("".join([fields["directory"], fields["file"], *words])):
            raise ValueError("it holds a NUL character")
        return Entry(fields, words, os.path.join(self._folder, fields["directory"]), start, end)
