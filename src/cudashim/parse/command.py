"""A parsed command: the part of it that bears on headers and architectures."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.parse.options import Option, Word

# Slots, in search order. A compiler's other options and variables fall between them.
USER, USER_VARIABLE, SYSTEM, SYSTEM_VARIABLE, BUILT_IN, AFTER = 10, 20, 30, 40, 50, 60
# Within a slot: clang's config files, nvcc's -Xcompiler, options unknown to nvcc, the command's own, nvcc's profile.
CONFIG, FORWARDED, PASSED_ON, OWN, PROFILE = range(5)


class Mention:
    """One naming of an include directory."""

    __slots__ = ("option", "origin", "path", "rank")

    def __init__(self, path: str, rank: tuple[int, int, int], origin: str, option: Option | None = None) -> None:
        self.path = path
        # (slot, stage, place in argv). Equal ranks keep their order.
        self.rank = rank
        self.origin = origin
        # The option that names this directory and no other, so that moving it is safe.
        self.option = option

    @property
    def system(self) -> bool:
        """System headers give no warnings and stay out of -MMD depfiles."""
        return self.rank[0] >= SYSTEM

    @property
    def built_in(self) -> bool:
        return self.rank[0] == BUILT_IN


class Command:
    def __init__(self, argv: list[str], family: str) -> None:
        self.argv = argv
        self.family = family
        # Every word, with response files and variables expanded.
        self.words: list[Word] = []
        # Where options can be appended.
        self.end = len(argv)
        # The inputs that get preprocessed, and their languages: "c", "c++" or "cuda".
        self.sources: list[Option] = []
        self.languages: set[str] = set()
        self.cuda_sources: list[str] = []
        self.only_preprocesses = False
        self.links = False
        self.mentions: list[Mention] = []
        self.quoted: list[str] = []
        # (option, old prefix, new prefix)
        self.prefix_maps: list[tuple[str, str, str]] = []
        # Options that decide the built-in directories: the compiler's own, and under nvcc the host compiler's.
        self.probe_options: list[Option] = []
        self.host_probe_options: list[Option] = []
        # Whether it writes a depfile that leaves system headers out.
        self.user_dependencies = False
        self.architecture_options: list[Option] = []
        self.relocatable = False
        # Places in argv whose exact text has no effect on the plan.
        self.unread: set[int] = set()
        # nvcc's options for the host compiler, by stage.
        self.forwarded: dict[int, list[Word]] = {FORWARDED: [], PASSED_ON: []}

    def add_source(self, source: Option, language: str) -> None:
        self.sources.append(source)
        self.languages.add(language)
        if language == "cuda":
            self.cuda_sources.append(source.value)

    @property
    def is_strict(self) -> bool:
        """Whether warnings are errors, or go beyond those that NVIDIA keeps its headers free of."""
        texts = (word.text for word in self.words if not word.text.startswith("-D"))
        flags = (f"-W{rest}" for text in texts for rest in text.replace("-pedantic", "-Wpedantic").split("-W")[1:])
        return not all(flag.startswith(("-Wall", "-Wno-", "-Wl,", "-Wp,", "-Wa,")) for flag in flags)

    @property
    def language(self) -> str:
        return next((language for language in ("cuda", "c++") if language in self.languages), "c")
