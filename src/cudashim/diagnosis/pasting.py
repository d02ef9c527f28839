"""Commands for a user to paste into a shell."""

from __future__ import annotations

import itertools
import os
import shlex


def quoted(word: str) -> str:
    """One shell word. Bytes that a terminal would garble or obey are spelled in octal."""
    pieces = []
    for plain, characters in itertools.groupby(word, lambda character: character.isprintable() or character == "\n"):
        text = "".join(characters)
        octal = "" if plain else "".join(f"\\{byte:03o}" for byte in os.fsencode(text))
        pieces.append(shlex.quote(text) if plain else f"\"$(printf '{octal}')\"")
    return "".join(pieces) or "''"


def command_line(*words: str) -> str:
    return " ".join(map(quoted, words))


def appended(name: str, text: str) -> str:
    """Return the command that adds flags to a variable such as CXXFLAGS."""
    return f'export {name}="${{{name}-}}"{quoted(" " + text)}'


def listed_last(name: str, folder: str) -> str:
    """Return the command that adds a directory to a variable such as CPATH, where an empty entry would mean `.`."""
    return f'export {name}="${{{name}:+${name}:}}"{quoted(folder)}'


def short_path(path: str, cwd: str) -> str:
    """Relative to the working directory if it is inside, and never taken for an option."""
    if path == cwd:
        return "."
    relative = path.removeprefix(f"{cwd}/")
    return f"./{relative}" if relative.startswith("-") else relative


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_words(items: list[str]) -> str:
    """Return "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
