"""What a compiler adds to a command by itself. Each answer is probed once and cached."""

from __future__ import annotations

from cudashim.compilers.lookup import host_driver_named, path_for_compilers
from cudashim.compilers.options import texts_of
from cudashim.compilers.wrappers import is_steady

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from cudashim.compilers.command import Rank
    from cudashim.compilers.options import Option
    from cudashim.system.machine import Machine

    T = TypeVar("T")
    # (directory, rank, origin), as for a Mention
    Implicit = tuple[str, Rank, str]

# The variables that change what a real compiler adds.
_VARIABLES = (
    *("GCC_EXEC_PREFIX", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG"),
    *("INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "NVCC_CCBIN"),
)


class HostFacts:
    """gcc or clang, for one language and one set of probe options."""

    def __init__(self, probed: dict[str, Any]) -> None:
        self.driver = host_driver_named(probed.get("driver", "gcc"))
        self.version: tuple[int, ...] = probed.get("version", ())
        self.processor: str = probed.get("processor", "")
        self.implicit: list[Implicit] = probed.get("implicit", [])
        # What a leading "=" stands for in -I, and in -isystem.
        self.sysroots: tuple[str, str] = probed.get("sysroots", ("=", "="))
        self.config_files: list[str] = probed.get("config_files", [])
        # The toolkit that clang chose, and the GCC installations that it considered.
        self.cuda_root: str = probed.get("cuda_root", "")
        self.gcc_installations: list[str] = probed.get("gcc_installations", [])


class NvccFacts:
    def __init__(self, probed: dict[str, Any]) -> None:
        self.root: str = probed["root"]
        self.version: tuple[int, ...] = probed.get("version", ())
        self.implicit: list[Implicit] = probed.get("implicit", [])
        self.host_compiler: str = probed.get("host_compiler", "")
        # Whether nvcc finds that compiler on the caller's PATH, where a shim would be met first.
        self.host_is_on_path: bool = probed.get("host_is_on_path", False)


def host_facts(machine: Machine, compiler: str, language: str, options: list[Option]) -> HostFacts:
    def ask(inner: Machine) -> dict[str, Any]:
        from cudashim.compilers.host_probe import probe_host

        return probe_host(inner, compiler, language, texts_of(options))

    return HostFacts(probed(machine, language, compiler, options, ask))


def nvcc_facts(machine: Machine, nvcc: str, options: list[Option]) -> NvccFacts:
    def ask(inner: Machine) -> dict[str, Any]:
        from cudashim.compilers.nvcc_probe import probe_nvcc

        return probe_nvcc(inner, nvcc, texts_of(options))

    return NvccFacts(probed(machine, "nvcc", nvcc, options, ask))


def probed(machine: Machine, question: object, compiler: str, options: list[Option], ask: Callable[[Machine], T]) -> T:
    """Return `ask`'s answer to a question for a compiler with some options, from the cache if it still holds."""
    paths = [option.value for option in options if option.role != "probe"]

    def ask_and_watch(inner: Machine) -> T:
        inner.take_time()
        for path in filter(inner.is_file, paths):
            inner.watch(path)
        return ask(inner)

    anywhere = is_steady(machine, compiler) and all(path.startswith("/") for path in (compiler, *paths))
    setting = "" if anywhere else machine.cwd, path_for_compilers(machine), list(map(machine.getenv, _VARIABLES))
    return machine.cached((question, compiler, texts_of(options), setting), ask_and_watch)
