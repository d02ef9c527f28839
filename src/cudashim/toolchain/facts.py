"""What a compiler adds to a command by itself. Each answer is probed once and cached."""

from __future__ import annotations

from cudashim.parse.options import texts_of
from cudashim.toolchain.lookup import with_real_host_compiler, without_shims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudashim.parse.options import Option
    from cudashim.store.machine import Machine

    # (directory, rank, origin), as for a Mention
    Implicit = tuple[str, tuple[int, int, int], str]

_HOST_VARIABLES = ("GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG", "NIX_CFLAGS_COMPILE")
_NVCC_VARIABLES = ("INCLUDES", "SYSTEM_INCLUDES", "NVCC_CCBIN")


class HostFacts:
    """gcc or clang, for one language and one set of probe options."""

    def __init__(self, probed: dict[str, Any]) -> None:
        self.family: str = probed.get("family", "gcc")
        self.version: tuple[int, ...] = probed.get("version", ())
        self.processor: str = probed.get("processor", "")
        self.implicit: list[Implicit] = probed.get("implicit", [])
        # What a leading "=" stands for in -I, and in -isystem.
        self.sysroots: tuple[str, str] = probed.get("sysroots", ("=", "="))
        self.config_files: list[str] = probed.get("config_files", [])
        # The toolkit that clang chose.
        self.cuda_root: str = probed.get("cuda_root", "")


class NvccFacts:
    def __init__(self, probed: dict[str, Any]) -> None:
        self.root: str = probed["root"]
        self.version: tuple[int, ...] = probed.get("version", ())
        self.implicit: list[Implicit] = probed.get("implicit", [])
        self.host_compiler: str = probed.get("host_compiler", "")


def host_facts(machine: Machine, compiler: str, language: str, options: list[Option]) -> HostFacts:
    words = texts_of(options)

    def ask(inner: Machine) -> dict[str, Any]:
        from cudashim.toolchain.probe_host import probe_host

        _watch_paths(inner, options)
        return probe_host(inner, compiler, language, words)

    return HostFacts(machine.cached((language, _key(machine, compiler, options, _HOST_VARIABLES)), ask))


def nvcc_facts(machine: Machine, nvcc: str, options: list[Option]) -> NvccFacts:
    words = with_real_host_compiler(machine, texts_of(options), options)

    def ask(inner: Machine) -> dict[str, Any]:
        from cudashim.toolchain.probe_nvcc import probe_nvcc

        _watch_paths(inner, options)
        return probe_nvcc(inner, nvcc, words)

    return NvccFacts(machine.cached(("nvcc", _key(machine, nvcc, options, _NVCC_VARIABLES)), ask))


def _key(machine: Machine, compiler: str, options: list[Option], variables: tuple[str, ...]) -> object:
    paths = [compiler, *(option.value for option in options if option.role != "probe")]
    cwd = "" if all(path.startswith("/") for path in paths) else machine.cwd
    search_path = without_shims(machine, machine.getenv("PATH"))
    return compiler, [option.texts for option in options], cwd, search_path, list(map(machine.getenv, variables))


def _watch_paths(machine: Machine, options: list[Option]) -> None:
    for option in options:
        if option.role != "probe" and machine.is_file(option.value):
            machine.watch(option.value)
