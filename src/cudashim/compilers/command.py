"""A parsed command: the part of it that bears on headers, architectures and libraries."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from cudashim.compilers.driver import Driver
    from cudashim.compilers.options import Option, Word

    Language = Literal["c", "c++", "cuda"]
    # (tier, step, stage, place in argv). Directories are searched in the order of their ranks.
    Rank = tuple[int, int, int, int]

# The tiers, in search order: -I, -isystem, the compiler's own, those that clang has after them, and -idirafter.
USER, SYSTEM, BUILT_IN, PAST_BUILT_IN, AFTER = range(5)
# The steps within a tier, in search order. Each driver says which of its options belongs to which.
(
    FLAG,
    PREFIXED,
    PREPROCESSOR,
    FRONTEND,
    CXX_FLAG,
    CXX_PREPROCESSOR,
    CXX_FRONTEND,
    IMPLIED,
    VARIABLE,
    LATE_FRONTEND,
    LATE_PREFIXED,
    LATE_PREFIXED_PREPROCESSOR,
    LATE_PREFIXED_FRONTEND,
) = range(13)
# The stages within a step: clang's config files, nvcc's -Xcompiler, options unknown to nvcc, the command's own,
# and nvcc's profile.
CONFIG, FORWARDED, PASSED_ON, OWN, PROFILE = range(5)


class Mention:
    """One naming of an include directory."""

    __slots__ = ("device_only", "option", "origin", "path", "rank")

    def __init__(self, path: str, rank: Rank, origin: str, option: Option | None = None) -> None:
        self.path = path
        self.rank = rank
        self.origin = origin
        # The option that names this directory and no other, so that moving it is safe.
        self.option = option
        # Whether only the compiles for the GPU search it.
        self.device_only = False

    @property
    def tier(self) -> int:
        return self.rank[0]

    @property
    def stage(self) -> int:
        return self.rank[2]

    @property
    def system(self) -> bool:
        """System headers give no warnings and stay out of -MMD depfiles."""
        return self.tier != USER

    @property
    def built_in(self) -> bool:
        return self.tier == BUILT_IN


class Command:
    def __init__(self, argv: list[str], driver: Driver) -> None:
        self.argv = argv
        self.driver = driver
        # Every word, with response files and variables expanded, and the options that they make.
        self.words: list[Word] = []
        self.options: list[Option] = []
        # Where options can be appended.
        self.end = len(argv)
        # The inputs that get preprocessed.
        self.sources: list[Option] = []
        self.languages: set[Language] = set()
        self.cuda_sources: list[str] = []
        self.only_preprocesses = False
        self.links = False
        self.mentions: list[Mention] = []
        # The directories that only `#include "..."` searches.
        self.quoted: list[Mention] = []
        # (option, old prefix, new prefix)
        self.prefix_maps: list[tuple[str, str, str]] = []
        # Options that decide the built-in directories: the compiler's own, and under nvcc the host compiler's.
        self.probe_options: list[Option] = []
        self.host_probe_options: list[Option] = []
        # Whether it writes a depfile that leaves system headers out.
        self.user_dependencies = False
        self.architecture_options: list[Option] = []
        self.relocatable = False
        # nvcc's options for the host compiler, by stage.
        self.forwarded: dict[int, list[Word]] = {FORWARDED: [], PASSED_ON: []}

    def add_source(self, source: Option, language: Language) -> None:
        self.sources.append(source)
        self.languages.add(language)
        if language == "cuda":
            self.cuda_sources.append(source.value)

    def named(self, *names: str) -> list[Option]:
        return [option for option in self.options if option.name in names]

    def without(self, options: list[Option]) -> list[str]:
        """Return all words but those of some options."""
        dropped = {id(word) for option in options for word in option.words}
        return [word.text for word in self.words if id(word) not in dropped]

    @property
    def inputs(self) -> list[Option]:
        return [option for option in self.options if option.role == "input"]

    @property
    def output(self) -> Option | None:
        return next((option for option in reversed(self.options) if option.role == "output"), None)

    @property
    def first_headers(self) -> list[str]:
        """Return the headers that the command includes before each source."""
        return [option.value for option in self.named("-include", "--include", "-imacros", "--pre-include")]

    @property
    def unread(self) -> set[int]:
        """Return the places in argv whose exact text has no effect on the plan."""
        roles = ("input", "output", "depfile", "unread")
        return {position for option in self.options if option.role in roles for position in option.positions}

    @property
    def is_strict(self) -> bool:
        """Tell whether warnings are errors, or go beyond those that NVIDIA keeps its headers free of."""
        texts = (word.text for word in self.words if not word.text.startswith("-D"))
        flags = (f"-W{rest}" for text in texts for rest in text.replace("-pedantic", "-Wpedantic").split("-W")[1:])
        return not all(flag.startswith(("-Wall", "-Wno-", "-Wl,", "-Wp,", "-Wa,")) for flag in flags)

    @property
    def language(self) -> Language:
        return "cuda" if "cuda" in self.languages else "c++" if "c++" in self.languages else "c"
