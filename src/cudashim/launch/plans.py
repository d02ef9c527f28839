"""Finding a cached plan, and applying a plan. A warm compile runs this, so it imports only what is built in."""

import posix

from cudashim.system import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cudashim.plan.model import Plan, Words

# The exec hook starts the launcher with this word, the path of the file to run, and that program's argv.
HOOKED = "--exec"
BLANK = "\0"
_OUTPUT_OPTIONS = {"-o", "-MF", "-MT", "-MQ", "--dependency-output"}
_FORWARDING_OPTIONS = {"-Xcompiler", "--compiler-options", "-Xclang", "-Xpreprocessor"}
_SOURCE_SUFFIXES = {"cu", "cpp", "cc", "cxx", "c"}
# Commands share a plan only if their lengths are this close, as nvcc limits the length.
_LENGTH_STEP = 4096


def shape(argv: "list[str]") -> "list[str]":
    """Return argv with what looks like a macro, an output or a source's name blanked.

    A guess is enough: a plan is stored under a shape only after a full parse has agreed with it.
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
    """Return the cache's key for `words`, which are argv itself or its shape."""
    return f"{cwd}\0{calling_cache(argv)}{sum(map(len, argv)) // _LENGTH_STEP}\0" + "\0 ".join(words)


def calling_cache(argv: "list[str]") -> str:
    """Return the compiler cache that runs this command, as our parent, to learn what to hash, if one is."""
    try:
        caller = (
            posix.readlink(f"/proc/{posix.getppid()}/exe").rpartition("/")[2]
            if "-E" in argv and argv[1] != HOOKED
            else ""
        )
    except OSError:
        return ""
    return caller if caller in ("ccache", "sccache") else ""


def recall(
    argv: "list[str]", environ: "dict[str, str]", cwd: str, take_time: "Callable[[], object]" = lambda: None
) -> "Plan | None":
    """Return the plan that was stored for this command, or for any of its shape. `take_time` announces slow work."""
    entry = cache.load(key(shape(argv), argv, cwd), environ) or cache.load(key(argv, argv, cwd), environ)
    return entry[0] if entry and holds(entry[0], argv, cwd, take_time, set()) else None


def holds(plan: "Plan", argv: "list[str]", cwd: str, take_time: "Callable[[], object]", seen: "set[object]") -> bool:
    """Tell whether a plan that was made for this command's shape suits its sources as they are now."""
    if not plan["retired"]:
        return True
    from cudashim.system.retired import named_by

    return not named_by(plan["retired"], cwd, spelled(plan["sources"], argv), plan["included"], take_time, seen)


def spelled(words: "Words", argv: "list[str]") -> "list[str]":
    result = []
    for word in words:
        result += [word] if isinstance(word, str) else argv[word[0] : word[1]]
    return result


def apply(plan: "Plan", argv: "list[str]", environ: "dict[str, str]") -> "tuple[str, list[str], dict[str, str]]":
    """Return the program, argv and environment that a plan makes of a call's. All that runs or is shown is this."""
    changed = environ.copy()
    for name, value in plan["variables"].items():
        if value is None:
            changed.pop(name, None)
        else:
            changed[name] = value
    return plan["program"], spelled(plan["argv"], argv), changed
