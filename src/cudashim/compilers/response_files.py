"""Expanding response files, within limits."""

from __future__ import annotations

from cudashim.compilers.options import Word
from cudashim.compilers.words import UnparsableError
from cudashim.system.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.system.machine import Machine

MAX_DEPTH = 64
MAX_FILES = 2000
MAX_BYTES = 16 * 1024 * 1024


class ResponseFiles:
    """Reads the response files of one command."""

    def __init__(self, machine: Machine, tokenize: Callable[[bytes], list[str]]) -> None:
        self._machine = machine
        self._tokenize = tokenize
        self._open: list[object] = []
        self._files = 0
        self._bytes = 0

    def read(self, path: str, index: int, expand: Callable[[list[Word]], list[Word]]) -> list[Word]:
        """Return the words of a file that argv[index] brings in. `expand` handles the files that it names."""
        identity = self._machine.identity(path)
        if identity in self._open:
            raise UsageError(f"{path}: response file includes itself")
        if len(self._open) >= MAX_DEPTH:
            raise UsageError(f"{path}: response files nest deeper than {MAX_DEPTH} levels")
        self._files += 1
        if self._files > MAX_FILES:
            raise UsageError(f"{path}: the command reads more than {MAX_FILES} response files")
        words = [Word(text, index, f"@{path}") for text in self._tokenize(self._contents(path))]
        self._open.append(identity)
        words = expand(words)
        self._open.pop()
        return words

    def expand_at_signs(self, words: list[Word]) -> list[Word]:
        """Expand gcc's and clang's `@file`. One that names no file stays a word."""
        expanded = []
        for word in words:
            if word.text.startswith("@") and word.text != "@" and self._machine.identity(word.text[1:]):
                expanded += self.read(word.text[1:], word.index, self.expand_at_signs)
            else:
                expanded.append(word)
        return expanded

    def _contents(self, path: str) -> bytes:
        if path == "/dev/null":
            return b""
        if not self._machine.is_file(path):  # Reading a pipe would leave the compiler nothing.
            raise UnparsableError(f"response file {path} is not a regular file")
        try:
            data = self._machine.read(path, MAX_BYTES - self._bytes + 1)
        except OSError as error:
            raise UnparsableError(f"response file {path}: {error.strerror}") from error
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            raise UsageError(f"{path}: the command's response files exceed {MAX_BYTES >> 20} MiB")
        return data
