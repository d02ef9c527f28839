"""The "compiler check" that the hooks give a ccache in front of cudashim. Each hit runs it, so it imports little."""

import posix
import sys

from cudashim.launch import log, recipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.launch.identity import Answer


def identify(compilers: "list[str]", environ: "dict[str, str]", cwd: str) -> int:
    """Print what ccache should hash for these compilers and the command that it was given."""
    with open(f"/proc/{posix.getppid()}/cmdline", "rb", buffering=0) as file:
        words = file.read().decode(sys.getfilesystemencoding(), "surrogateescape").split("\0")[:-1]
    question = ["--identify", *compilers, *words]
    answer: Answer | None = recipe.recall(question, environ, cwd)
    if answer is None:
        from cudashim.launch.identity import answer_and_remember

        answer = answer_and_remember(question, compilers, words, environ, cwd)
    text, command, sources, log_fields = answer
    print(text)
    if sources and (tally := environ.get("CUDASHIM_TALLY")):
        hit = {"CUDASHIM_TALLY": tally, "CCACHE_DISABLE": "1"}
        log.record(hit, cwd, recipe.fill(sources, question), words, recipe.fill(command, question), log_fields)
    return 0
