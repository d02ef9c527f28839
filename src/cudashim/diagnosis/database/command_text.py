"""Splitting and joining the "command" strings of a database. `shlex` would take a minute over a large one."""

from __future__ import annotations

import re
import shlex

_WORD = re.compile(r"""(?:[^ \t\r\n'"\\]+|\\.|"[^"\\]*(?:\\.[^"\\]*)*"|'[^']*')+|[^ \t\r\n]""", re.S)
_PIECE = re.compile(r"""\\(.)|"([^"\\]*(?:\\.[^"\\]*)*)"|'([^']*)'""", re.S)
_ESCAPED_IN_QUOTES = re.compile(r'\\(["\\$`])')
# Most words recur in every entry of a target; those that do not are forgotten now and then.
_MAX_REMEMBERED = 50_000


class _Spellings(dict[str, str]):
    def __missing__(self, word: str) -> str:
        spelling = self[word] = shlex.quote(word)
        return spelling


class _Meanings(dict[str, str]):
    def __init__(self, spellings: _Spellings) -> None:
        self._spellings = spellings

    def __missing__(self, spelling: str) -> str:
        if spelling in ("'", '"', "\\") or _WORD.findall(spelling) != [spelling]:
            raise ValueError(f'"command" has an unmatched {spelling}')
        word = self[spelling] = _PIECE.sub(_unquoted, spelling)
        self._spellings[word] = spelling
        return word


def _unquoted(piece: re.Match[str]) -> str:
    escaped, double, single = piece.groups()
    return escaped or single or _ESCAPED_IN_QUOTES.sub(r"\1", double or "")


class CommandText:
    """Joins a word as it was spelled when it was split, so that only the edits show."""

    def __init__(self) -> None:
        self._spellings = _Spellings()
        self._meanings = _Meanings(self._spellings)

    def split(self, command: str) -> list[str]:
        if len(self._meanings) > _MAX_REMEMBERED:
            self._meanings.clear()
            self._spellings.clear()
        try:
            return list(map(self._meanings.__getitem__, filter(None, command.split(" "))))
        except ValueError:  # Some space is quoted, or is not the only separator.
            return list(map(self._meanings.__getitem__, _WORD.findall(command)))

    def join(self, words: list[str]) -> str:
        return " ".join(map(self._spellings.__getitem__, words))
