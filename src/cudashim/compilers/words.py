"""Splitting text into words, as each compiler does it."""

from __future__ import annotations

import os


class UnparsableError(Exception):
    """The command goes to the compiler unchanged, for the compiler to judge."""


def gcc_file_words(data: bytes, as_shell: bool = False) -> list[str]:
    return _split(os.fsdecode(data).partition("\0")[0], " \t\n\r\v\f", "'\"", as_shell=as_shell)[0]


def clang_file_words(data: bytes) -> list[str]:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    words, _ = _split(os.fsdecode(data.removeprefix(b"\xef\xbb\xbf")), " \t\n\r", "'\"", lone_backslash="\\")
    return [word.partition("\0")[0] for word in words if word]


def clang_file_word(word: str) -> str:
    """Spell one word so that `clang_file_words` reads it back."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def nvcc_file_words(data: bytes) -> list[str]:
    """Return words that mean on nvcc's command line what the text means in an options file."""
    words, closed = _split(os.fsdecode(data).partition("\0")[0], " \t\n\r", '"', keep_quotes=True)
    if not closed:
        raise UnparsableError("an options file has an unclosed quote")
    # nvcc then drops the quotes, all but those that still follow a backslash.
    words = ['\\"'.join(part.replace('"', "") for part in word.split('\\"')) if '"' in word else word for word in words]
    return [word for word in words if not word.isspace()]


def nvcc_variable_words(text: str) -> list[str]:
    """Return the words of NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS. Quotes stay in them, as on the command line."""
    return _split(text, " \t", '"', keep_quotes=True, escapes=False)[0]


def nvcc_path_list(value: str) -> list[str]:
    """Return the paths in the value of -I, -isystem or --options-file."""
    items, closed = _split(value, ",", '"', keep_quotes=True, escapes=False)
    if not closed:
        raise UnparsableError(f"stray quote in {value}")
    return [path for item in items if (path := item.replace('"', "").strip(" \t"))]


def nvcc_forwarded_words(value: str) -> list[str]:
    """Return what the host compiler gets from `-Xcompiler VALUE`: nvcc pastes the items into a shell command."""
    return shell_words(" ".join(_split(value, ",", '"', keep_quotes=True)[0]))


def nvcc_forwarded_value(words: list[str]) -> str:
    """Spell words so that `nvcc_forwarded_words` reads them back."""
    return ",".join(shell_quote(word).replace("\\", "\\\\").replace(",", "\\,").replace('"', '\\"') for word in words)


def shell_words(text: str) -> list[str]:
    if not any(character in text for character in "'\"\\"):
        return [word for word in text.replace("\t", " ").split(" ") if word]
    import shlex

    try:
        return shlex.split(text)
    except ValueError as error:
        raise UnparsableError(f"{text}: {error}") from error


def shell_quote(word: str) -> str:
    """Quote as `shlex.quote` does. Importing that would add 5 ms to a compile, for `re`."""
    if word and all(character.isalnum() or character in "@%+=:,./-_" for character in word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def _split(
    text: str,
    separators: str,
    quotes: str,
    keep_quotes: bool = False,
    escapes: bool = True,
    lone_backslash: str = "",
    as_shell: bool = False,
) -> tuple[list[str], bool]:
    """Return the words, and whether every quote was closed. With `as_shell`, backslashes follow a shell's rules."""
    if not any(special in text for special in quotes + "\\"):
        for separator in separators[1:]:
            text = text.replace(separator, separators[0])
        return [word for word in text.split(separators[0]) if word], True
    words = []
    pieces: list[str] = []
    open_quote = ""
    characters = iter(text)
    for character in characters:
        if character == "\\" and escapes and not (as_shell and open_quote == "'"):
            escaped = next(characters, lone_backslash)
            if as_shell and open_quote and escaped not in '$`"\\\n':
                pieces.append(character)
            pieces.append("" if as_shell and escaped == "\n" else escaped)
        elif character == open_quote or (not open_quote and character in quotes):
            open_quote = "" if open_quote else character
            pieces.append(character if keep_quotes else "")
        elif open_quote or character not in separators:
            pieces.append(character)
        elif pieces:
            words.append("".join(pieces))
            pieces = []
    if pieces:
        words.append("".join(pieces))
    return words, not open_quote
