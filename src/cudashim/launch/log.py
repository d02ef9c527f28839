"""One JSON line per compile, for CUDASHIM_LOG and for the summary of `run`. Warm compiles import this."""

import posix
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.launch.invocation import Invocation
    from cudashim.plan.model import Plan

FORMAT = 1


def fixed_fields(invocation: "Invocation", plan: "Plan") -> str:
    """The fields that are the same for every compile that shares a recipe."""
    fields = {
        "compiler": invocation.compiler,
        "toolkit": plan.toolkit.root if plan.toolkit else None,
        "rules": list(dict.fromkeys(fix.rule for fix in plan.fixes)),
        "fixes": [fix.as_json() for fix in plan.fixes],
        "warnings": plan.warnings,
        "stood_aside": plan.stood_aside or None,
    }
    return _encode(fields)[1:-1]


def record(
    environ: "dict[str, str]", cwd: str, sources: "list[str]", argv: "list[str]", command: "list[str]", fixed: str
) -> None:
    given = argv[1:] if argv[0].rpartition("/")[2].startswith("cudashim") else argv
    # ccache and nvcc, which set these for their children, may run a compiler several times for one compile.
    beneath = "ccache" if "CCACHE_DISABLE" in environ else "nvcc" if "_HERE_" in environ else None
    own = _encode({"cwd": cwd, "sources": sources, "beneath": beneath, "argv": given, "command": command})[1:-1]
    line = f'{{"format": {FORMAT}, "time": {time.time():.3f}, {fixed}, {own}}}'
    if log := environ.get("CUDASHIM_LOG"):
        try:
            _append(log, line, posix.O_CREAT)
        except OSError as error:
            print(f"cudashim: CUDASHIM_LOG: {log}: {error.strerror}", file=sys.stderr, flush=True)
    if tally := environ.get("CUDASHIM_TALLY"):
        try:
            _append(tally, line, 0)
        except OSError:  # `run` has ended, and a daemon of the build still has its variables.
            pass


def _append(path: str, line: str, flags: int) -> None:
    """One write to a file opened for appending, so that parallel compiles cannot interleave."""
    descriptor = posix.open(path, posix.O_WRONLY | posix.O_APPEND | flags, 0o666)
    try:
        posix.write(descriptor, f"{line}\n".encode())
    finally:
        posix.close(descriptor)


def _encode(value: object) -> str:
    """`json.dumps` for strings, lists, dicts and None. Importing `json` would double a warm compile's overhead."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        from _json import encode_basestring_ascii

        return encode_basestring_ascii(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_encode, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_encode(key)}: {_encode(field)}" for key, field in value.items()) + "}"
    return "null"
