"""Option tables, and the scanner that reads words by one.

A row is `NAME  HOW  ROLE`. HOW lists the ways the value may attach:

    -  it takes none      s  as the next word      j  joined to the name      =  after an equals sign
    2, 3  as that many following words             b  both joined and as the next word
    ?  as the next word, unless that is an option

The role says what the parser does with it; see `host.py` and `nvcc.py`. Options that only have to be
stepped over, so that their values are not read as options, have no role and are listed by name.
"""

from __future__ import annotations

from cudashim.compilers.words import UnparsableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Literal

    # fmt: off
    Role = Literal[
        "", "input", "unknown", "unread", "output", "language", "library", "end", "foreign", "driver-mode",
        # Include directories.
        "user", "system", "after", "quote", "prefix", "prefixed", "prefixed-user", "c++-system", "sysroot-system",
        "internal-system", "barrier", "prefix-map",
        # Carriers of other options.
        "preprocessor", "preprocessor-list", "frontend", "host-only", "device-only", "forward", "forward-unknown",
        "file",
        # What a probe has to be given too.
        "probe", "probe-path", "config",
        # Where the compiler stops, and its dependency data.
        "no-link", "preprocess-only", "preprocessed", "dependencies", "user-dependencies", "user-dependencies-only",
        "depfile",
        # Device code.
        "arch", "no-arch", "code", "gencode", "ptx", "no-ptx", "lto", "relocatable", "not-relocatable",
        "relocatable-no-link",
    ]
    # fmt: on


class Word:
    """A word of the command after expansion."""

    __slots__ = ("index", "origin", "text")

    def __init__(self, text: str, index: int, origin: str = "") -> None:
        self.text = text
        # Where in argv it is, or what brought it in. -1 is before all of argv, and len(argv) after.
        self.index = index
        # Empty when it stands in argv itself.
        self.origin = origin


class Option:
    """An option with its value, or an input file."""

    __slots__ = ("anchor", "name", "role", "value", "words")

    def __init__(self, role: Role, name: str, value: str, words: list[Word], anchor: int) -> None:
        self.role = role
        self.name = name
        self.value = value
        self.words = words
        # The last place in argv, at or before this option, where another can be inserted.
        self.anchor = anchor

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def positions(self) -> list[int]:
        """Return where it stands in argv; empty if any of it comes from elsewhere."""
        return [] if any(word.origin for word in self.words) else [word.index for word in self.words]

    def carried(self, texts: list[str]) -> list[Word]:
        """Return words that this option passes on."""
        return [Word(text, self.anchor, self.words[0].origin or self.name) for text in texts]


def texts_of(options: list[Option]) -> list[str]:
    return [text for option in options for text in option.texts]


class Table:
    def __init__(self, rows: str, separate: str, abbreviations: bool = False) -> None:
        self.rows: dict[str, tuple[str, Any]] = dict.fromkeys(separate.split(), ("s=", ""))
        for line in rows.splitlines():
            if fields := line.partition("#")[0].split():
                self.rows[fields[0]] = fields[1], "".join(fields[2:])
        self._abbreviations = abbreviations
        # The longest name wins: -isystem-after is not -isystem.
        joined = sorted((name for name, (how, _) in self.rows.items() if "j" in how or "b" in how), reverse=True)
        self._joined: dict[str, list[str]] = {}
        for name in joined:
            self._joined.setdefault(name[:2], []).append(name)

    def scan(self, words: list[Word]) -> Iterator[Option]:
        position = anchor = 0
        only_inputs = False
        role: Role
        while position < len(words):
            word = words[position]
            if position == 0 or words[position - 1].index != word.index:
                anchor = word.index
            if only_inputs or word.text[:1] != "-" or word.text == "-":
                role, name, value, following = "input", "", word.text, 0
            else:
                role, name, value, following = self._match(word.text, words, position + 1)
                only_inputs = role == "end"
            taken = words[position : position + 1 + following]
            if len(taken) <= following:
                raise UnparsableError(f"{word.text} lacks its value")
            yield Option(role, name, taken[1].text if following else value, taken, anchor)
            position += len(taken)

    def _match(self, text: str, words: list[Word], after: int) -> tuple[Role, str, str, int]:
        """Return a word's role, name and attached value, and how many following words it takes."""
        if text in self.rows:
            how, role = self.rows[text]
            if "?" in how:
                return role, text, "", int(after < len(words) and not words[after].text.startswith("-"))
            return role, text, "", int(how) if how.isdecimal() else int("s" in how or "b" in how)
        name, equals, value = text.partition("=")
        if equals and name in self.rows and "=" in self.rows[name][0]:
            return self.rows[name][1], name, value, 0
        for name in self._joined.get(text[:2], ()):
            if text.startswith(name):
                how, role = self.rows[name]
                return role, name, text[len(name) :], int("b" in how)
        if self._abbreviations and text.startswith("--") and not equals:
            longer = [name for name in self.rows if name.startswith(text)]
            if len(longer) == 1:
                return self._match(longer[0], words, after)
        return "unknown", text, "", 0
