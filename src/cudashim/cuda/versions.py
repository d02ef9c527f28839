"""The versions that CUDA headers declare."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.system.machine import Machine

# component -> (header, macro, the divisors that give its major and minor numbers); the first that exists counts
_DECLARATIONS = {
    "cub": [("cub/version.cuh", "CUB_VERSION", 100_000, 100)],
    "thrust": [("thrust/version.h", "THRUST_VERSION", 100_000, 100)],
    "libcu++": [
        ("cuda/std/__cccl/version.h", "CCCL_VERSION", 1_000_000, 1000),
        ("cuda/std/detail/libcxx/include/__cccl/version.h", "CCCL_VERSION", 1_000_000, 1000),
        ("cuda/std/detail/__config", "_LIBCUDACXX_CUDA_API_VERSION", 1_000_000, 1000),
    ],
    "runtime": [("cuda_runtime_api.h", "CUDART_VERSION", 1000, 10), ("cuda.h", "CUDA_VERSION", 1000, 10)],
}
_DECLARED_WITHIN = 64 * 1024


def declared_version(machine: Machine, include: str, component: str) -> tuple[int, ...]:
    """Return the version of "cub", "thrust", "libcu++" or "runtime" in an include directory; () if it has none."""
    for header, macro, major, minor in _DECLARATIONS[component]:
        if number := macro_number(machine, f"{include}/{header}", macro):
            version = (number // major, number % major // minor, number % minor)
            return version[:2] if component == "runtime" else version
    return ()


def macro_number(machine: Machine, header: str, macro: str) -> int | None:
    for line in machine.text(header, _DECLARED_WITHIN).split(macro)[1:]:
        if (words := line[:80].partition("\n")[0].split()) and line[0] in " \t" and words[0].isdecimal():
            return int(words[0])
    return None


def component_of(header: str) -> str:
    """Return the component whose version speaks for a CUDA header such as `cub/cub.cuh`."""
    name = header.partition("/")[0]
    return {"cub": "cub", "thrust": "thrust", "cuda": "libcu++", "nv": "libcu++"}.get(name, "runtime")


def cccl_versions(machine: Machine, include: str) -> list[tuple[int, ...]]:
    return [declared_version(machine, include, part) for part in ("cub", "thrust", "libcu++")]


def cccl_version(machine: Machine, include: str) -> tuple[int, ...]:
    """Return the version of whichever part of CCCL a directory holds."""
    return next(filter(None, cccl_versions(machine, include)), ())


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version)) or "unknown"
