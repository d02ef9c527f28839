"""The record of one call, for CUDASHIM_LOG and for `run`. Warm compiles import this."""

import posix
import sys
import time

from cudashim.launch.plans import HOOKED, spelled
from cudashim.system.cache import stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.plan.model import Plan

    Record = dict[str, Any]

FORMAT = 1
# What a launcher's message to `run` starts with. The exec hook's start with other bytes.
RECORD = b"R"
_LOGGED = "format time compiler toolkit rules fixes warnings stood_aside cwd sources beneath argv command"


def announce(
    plan: "Plan", argv: "list[str]", command: "list[str]", environ: "dict[str, str]", cwd: str
) -> "dict[str, str]":
    """Log a call and tell `run` of it, and return the variables that `run` wants it to have.

    `run` reports each warning once. Without it, every call prints its own.
    """
    record = record_of(plan, argv, command, environ, cwd)
    try:
        write(record, environ)
    except OSError as error:
        print(f"cudashim: CUDASHIM_LOG: {environ['CUDASHIM_LOG']}: {error.strerror}", file=sys.stderr, flush=True)
    if _tell_run(record, environ.get("CUDASHIM_RUN", "")):
        return wanted_by_run(record)
    for warning in plan["warnings"]:
        print(f"cudashim: {warning}", file=sys.stderr, flush=True)
    return {}


def record_of(plan: "Plan", argv: "list[str]", command: "list[str]", environ: "dict[str, str]", cwd: str) -> "Record":
    """Return the log's fields for a call, and what else `run` has to know of it."""
    sources, outputs = spelled(plan["sources"], argv), spelled(plan["output"], argv)
    if not outputs and plan["stage"] == "compile":
        outputs = [source.rpartition("/")[2].rpartition(".")[0] + ".o" for source in sources]
    elif not outputs and plan["stage"] == "link":
        outputs = ["a.out"]
    outputs = [path if path.startswith("/") else f"{cwd}/{path}" for path in outputs]
    # ccache and nvcc, which set these for their children, may run a compiler several times for one compile.
    beneath = "ccache" if "CCACHE_DISABLE" in environ else "nvcc" if "_HERE_" in environ else None
    is_step = any(source.rpartition("/")[2].startswith("tmpxft") for source in sources)
    is_step |= beneath == "nvcc" and any(word.startswith("-D__CUDA_ARCH__") for word in command)
    is_unparsable = plan["aside"] is not None and plan["aside"][0] == "unparsable"
    return {
        **plan,
        "format": FORMAT,
        "time": round(time.time(), 3),
        "rules": list(dict.fromkeys(fix["rule"] for fix in plan["fixes"])),
        "stood_aside": plan["aside"] and plan["aside"][1],
        "cwd": cwd,
        "sources": sources,
        "beneath": beneath,
        "argv": argv[3:] if argv[1:2] == [HOOKED] else argv[argv[0].rpartition("/")[2].startswith("cudashim") :],
        "command": command,
        "is_logged": not is_step and bool(sources or plan["fixes"] or is_unparsable),
        # Each file that it will write, and that file's change time now; 0 if there is none yet.
        "outputs": {path: (stamp(path) or (0,))[-1] for path in outputs},
    }


def wanted_by_run(record: "Record") -> "dict[str, str]":
    """The exec hook tells `run` of a compiler that fails. This has it tell of a shared library that is done, too."""
    is_library = record["stage"] == "link" and ("-shared" in record["command"] or "--shared" in record["command"])
    return {"CUDASHIM_TELL": "1"} if is_library else {}


def write(record: "Record", environ: "dict[str, str]") -> None:
    """Append one line in one write, so that parallel compiles cannot interleave."""
    path = environ.get("CUDASHIM_LOG")
    if path and record["is_logged"]:
        path = path if path.startswith("/") else f"{record['cwd']}/{path}"
        descriptor = posix.open(path, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o666)
        try:
            posix.write(descriptor, (_json({key: record[key] for key in _LOGGED.split()}) + "\n").encode())
        finally:
            posix.close(descriptor)


def _tell_run(record: "Record", address: str) -> bool:
    if not address:
        return False
    import _socket

    try:
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(5)
            connection.connect(f"\0{address}")
            peer = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
            # Once `run` is gone, anybody can take its address.
            if int.from_bytes(peer[4:8], sys.byteorder) != posix.stat("/proc/self").st_uid:
                return False
            connection.sendall(RECORD + _json(record).encode())
        finally:
            connection.close()
    except OSError:
        return False
    return True


def _json(value: object) -> str:
    """Encode as `json.dumps` does. Importing `json` would double a warm compile's overhead."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        from _json import encode_basestring_ascii

        return encode_basestring_ascii(value)
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(field)}" for key, field in value.items()) + "}"
    return "null" if value is None else str(value).lower()
