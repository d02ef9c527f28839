"""A recipe is a finished plan with the file names left blank, so the other sources of a target reuse it."""

import posix
import sys

from cudashim.store import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Optional, Union

    # A word, or the position in the caller's argv from which to take it.
    Template = list[Union[str, int]]
    # (program, argv, variables to set or with None remove, warnings, sources, the log's fixed fields)
    Recipe = tuple[str, Template, dict[str, Optional[str]], list[str], Template, Optional[str]]

_OUTPUT_OPTIONS = {"-o", "-MF", "-MT", "-MQ", "-MD", "-MMD", "-dumpbase", "--dependency-output"}
_FORWARDING_OPTIONS = {"-Xcompiler", "--compiler-options", "-Xclang", "-Xpreprocessor"}
_SOURCE_SUFFIXES = {"cu", "cpp", "cc", "cxx", "c"}
BLANK = "\0"
# Commands share a recipe only if their lengths are this close, as nvcc limits the length.
LENGTH_STEP = 4096


def shape(argv: "list[str]") -> "list[str]":
    """argv with what looks like a macro, an output or a source's name blanked.

    A guess is enough: a recipe is stored under a shape only after a full parse has agreed with it.
    """
    words = []
    previous = ""
    for word in argv:
        start = word[:2]
        blanked = word
        if start == "-D":
            if len(word) > 2 and previous not in _FORWARDING_OPTIONS and not word.startswith("-D__CUDA_ARCH__"):
                blanked = "-D" + BLANK
        elif len(start) == 2 and start[0] not in "-@":
            stem, dot, suffix = word.rpartition(".")
            if dot and suffix in _SOURCE_SUFFIXES:
                folder, slash, name = stem.rpartition("/")
                # CMake's probes and nvcc's temporary files are planned differently.
                telling = name if "CMake" in name else "tmpxft" if name.startswith("tmpxft") else ""
                blanked = f"{folder}{slash}{telling}{BLANK}.{suffix}"
            elif previous in _OUTPUT_OPTIONS and suffix in ("o", "d", "s", "i", "ii", "obj", "lo", "Tpo"):
                blanked = BLANK
        words.append(blanked)
        previous = word
    return words


def key(words: "list[str]", argv: "list[str]", cwd: str) -> str:
    return f"{cwd}\0{preprocessing_cache(argv)}{sum(map(len, argv)) // LENGTH_STEP}\0" + "\0 ".join(words)


def preprocessing_cache(argv: "list[str]") -> str:
    """The compiler cache that is running this command to learn what to hash, if one is."""
    try:
        caller = posix.readlink(f"/proc/{posix.getppid()}/exe").rpartition("/")[2] if "-E" in argv else ""
    except OSError:
        return ""
    return caller if caller in ("ccache", "sccache") else ""


def recall(argv: "list[str]", environ: "dict[str, str]", cwd: str) -> "Any":
    """What was stored for this command, or for any of its shape; else None."""
    entry = cache.load(key(shape(argv), argv, cwd), environ) or cache.load(key(argv, argv, cwd), environ)
    return entry[0] if entry else None


def fill(template: "Template", argv: "list[str]") -> "list[str]":
    return [argv[word] if isinstance(word, int) else word for word in template]


def follow(
    recipe: "Recipe", argv: "list[str]", environ: "dict[str, str]", cwd: str
) -> "tuple[str, list[str], dict[str, str]]":
    """Warn and log as the recipe says, and return what to exec."""
    program, template, variables, warnings, sources, log_fields = recipe
    command = fill(template, argv)
    for warning in warnings:
        print(f"cudashim: {warning}", file=sys.stderr, flush=True)
    if log_fields and (environ.get("CUDASHIM_LOG") or environ.get("CUDASHIM_TALLY")):
        from cudashim.launch.log import record

        record(environ, cwd, fill(sources, argv), argv, command, log_fields)
    return program, command, {name: value for name, value in {**environ, **variables}.items() if value is not None}
