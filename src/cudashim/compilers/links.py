"""The one model of a link: which libraries it names, and which directories the linker searches for them."""

from __future__ import annotations

import os

from cudashim.compilers.facts import probed
from cudashim.compilers.lookup import which
from cudashim.compilers.options import texts_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.compilers.command import Command
    from cudashim.system.machine import Machine

_IRRELEVANT = (
    "input",
    "output",
    "depfile",
    "unread",
    "language",
    "end",
    "user",
    "system",
    "after",
    "user-dependencies",
)
_STATIC = ("-static", "-Bstatic", "-dn", "-non_shared", "--static")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")
_ABSENT = "cudashim-probe"


class Link:
    def __init__(self, probed: dict[str, Any]) -> None:
        # The linker with the options that choose its target, and those that say where dependencies are.
        self.linker: list[str] = probed["linker"]
        self.dependency_paths: list[str] = probed["dependency_paths"]
        # In search order: the command's own, the driver's, then the linker's.
        self.folders: list[str] = probed["folders"]
        # What each -l names, and whether only an archive will do.
        self.libraries: list[tuple[str, bool]] = probed["libraries"]
        # GNU ld, unlike gold and lld, looks for what the shared libraries of a program need in turn.
        self.checks_dependencies: bool = probed["checks_dependencies"]

    def resolve(self, machine: Machine, name: str, static: bool, folders: list[str] | None = None) -> str | None:
        """Return the file that the linker takes for `-lNAME`."""
        candidates = (
            f"{folder}/{file}"
            for folder in (self.folders if folders is None else folders)
            for file in files_for(name, static)
        )
        return next(filter(machine.is_file, candidates), None)


def files_for(name: str, static: bool) -> list[str]:
    return [name[1:]] if name.startswith(":") else [f"lib{name}.a"] if static else [f"lib{name}.so", f"lib{name}.a"]


def link_of(machine: Machine, compiler: str, command: Command) -> Link | None:
    """Ask the compiler for its linker's command, so that nothing it adds is guessed. None if it will not say."""
    words = texts_of([option for option in command.options if option.role not in _IRRELEVANT])

    def ask(inner: Machine) -> dict[str, Any] | None:
        return _probe(inner, command.driver.host_link(inner, compiler, words))

    relative = machine.cwd if any("@" in word or word.startswith("-B") for word in words) else ""
    question = "link", words, machine.getenv("LIBRARY_PATH"), relative
    answer = probed(machine, question, compiler, command.probe_options, ask)
    return Link(answer) if answer else None


def _probe(machine: Machine, argv: list[str]) -> dict[str, Any] | None:
    import re

    from cudashim.compilers.options import Word
    from cudashim.compilers.probe import ask
    from cudashim.compilers.response_files import ResponseFiles
    from cudashim.compilers.words import gcc_file_words, shell_words

    # The driver passes on only the directories that exist.
    for folder in filter(None, machine.getenv("LIBRARY_PATH").split(":")):
        machine.identity(folder)
    status, output = ask(machine, [*argv, "-###"]) if argv else (1, "")
    steps = re.findall(r'^ ("?[^ (].*)$', output, re.M)
    if status or not steps:
        return None
    expanded = ResponseFiles(machine, gcc_file_words).expand_at_signs(
        [Word(text, 0) for text in shell_words(steps[-1])]
    )
    linker, *words = (word.text for word in expanded)
    if os.path.basename(linker) == "collect2":
        flavour = "".join(f".{word[9:]}" for word in words if word.startswith("-fuse-ld="))
        where = (
            argv[0],
            flavour,
            re.findall("^COMPILER_PATH=.*", output, re.M),
            machine.cwd if "-B" in str(argv) else "",
        )
        linker = machine.cached(("linker", where), lambda inner: _linker(inner, argv, flavour))

    def values(*names: str) -> list[str]:
        return [value for name, value in options if name in names]

    options = _linker_options(words)
    target = [f"-m{value}" for value in values("-m")] + [f"--sysroot={value}" for value in values("--sysroot")]
    target += ["-nostdlib"] * ("-nostdlib" in words)
    folders, is_gnu = machine.cached(("searches", linker, target), lambda inner: _own_search(inner, [linker, *target]))
    sysroot = "".join(values("--sysroot")[-1:])
    given = [sysroot + folder[1:] if folder.startswith("=") else folder for folder in values("-L")]
    lenient = {"-shared", "--shared", "-r", "--allow-shlib-undefined"}.intersection(words) or values(
        "--unresolved-symbols"
    )
    return {
        "linker": [linker, *target],
        "dependency_paths": [f"{name}={value}" for name, value in options if name in ("-rpath", "-rpath-link")],
        "folders": list(dict.fromkeys([*given, *folders])),
        "libraries": _libraries(options),
        "checks_dependencies": is_gnu and not lenient,
    }


def _linker(machine: Machine, argv: list[str], flavour: str) -> str:
    """Return the linker that gcc's collect2 would run."""
    from cudashim.compilers.probe import ask

    machine.watch(argv[0])
    name = ask(machine, [*argv, f"-print-prog-name=ld{flavour}"])[1].strip()
    return which(machine, name) or name


def _own_search(machine: Machine, linker: list[str]) -> tuple[list[str], bool]:
    """Return the directories that a linker searches unasked, and whether it is GNU ld."""
    import re

    from cudashim.compilers.probe import ask

    machine.watch(linker[0])
    # GNU ld and gold list each place that they try. lld lists none, and has none of its own.
    _, tried = ask(machine, [*linker, "--verbose", f"-l{_ABSENT}", "-o", os.devnull])
    return re.findall(rf"ttempt to open (.*)/lib{_ABSENT}\.a failed", tried), "GNU ld " in tried


def _linker_options(words: list[str]) -> list[tuple[str, str]]:
    """Return the options that matter as names and values, in one spelling each."""
    long = {"--library-path": "-L", "--library": "-l", "--rpath": "-rpath", "--rpath-link": "-rpath-link"}
    valued = {"-L", "-l", "-m", "-rpath", "-rpath-link", "--sysroot", "--unresolved-symbols", "-o", "-plugin", *long}
    options = []
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name in valued and len(name) > 2 and equals:
            options.append((long.get(name, name), value))
        elif word in valued:
            options.append((long.get(word, word), next(remaining, "")))
        else:
            options.append((word[:2], word[2:]) if word[:2] in ("-L", "-l") else (word, ""))
    return options


def _libraries(options: list[tuple[str, str]]) -> list[tuple[str, bool]]:
    static = [False]
    libraries = []
    for name, value in options:
        if name in _STATIC or name in _DYNAMIC:
            static[-1] = name in _STATIC
        elif name == "--push-state":
            static.append(static[-1])
        elif name == "--pop-state" and len(static) > 1:
            static.pop()
        elif name == "-l":
            libraries.append((value, static[-1]))
    return list(dict.fromkeys(libraries))
