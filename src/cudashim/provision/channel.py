"""conda-forge, through py-rattler. This runs only in a child process: see `downloads`."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError
from rattler.install import InstallerReporter

from cudashim.provision.condarc import network_settings
from cudashim.provision.store import Say
from cudashim.system.machine import Machine

_NVIDIA_LICENCE = "NVIDIA's End User License Agreement"
_PROGRESS_STEPS = 4


class Channel:
    def __init__(self, machine: Machine, index: str) -> None:
        """`index` is where the channel's list of packages is kept between downloads."""
        network = network_settings(machine)
        os.environ.update(network.variables)
        if sys.version_info >= (3, 10):
            config = rattler.Config.load_from_default_locations("pixi")
            if not network.verifies:
                config.set("tls-no-verify", "true")
            self._client = rattler.Client.from_config(config)
        else:  # The last py-rattler for Python 3.9 has no Config.
            self._client = rattler.Client.default_client()
        self._sources = [rattler.Channel(network.channel)]
        self._gateway = rattler.Gateway(cache_dir=Path(index), client=self._client)
        # The driver has had its say in the choice of release, and the build may be for another machine.
        detected = (one.into_generic() for one in rattler.VirtualPackage.detect())
        self._system = [one for one in detected if one.name.normalized != "__cuda"]

    def versions(self, package: str) -> list[str]:
        subdir: Any = {"x86_64": "linux-64"}.get(os.uname().machine, f"linux-{os.uname().machine}")
        query = self._gateway.query(self._sources, [subdir, "noarch"], [package], recursive=False)
        return sorted({str(record.version) for records in asyncio.run(query) for record in records})

    def install(self, title: str, specs: list[str], optional: list[str], prefix: str, say: Say) -> None:
        """Install `specs`, and those of the `optional` packages that exist in a version to match."""
        records = self._solve(specs)
        for package in optional:
            try:
                records = self._solve([*specs, package])
            except SolverError:
                continue
            specs = [*specs, package]
        sizes = {record.name.normalized: record.size or 0 for record in records}
        amount = f"{len(sizes)} packages, {_megabytes(sum(sizes.values()))}"
        say(f"downloading {title} from conda-forge: {amount}, to {prefix}")
        say(f"it is under {_licences(records)}")
        packages = Path(prefix, ".packages")
        # On a terminal, py-rattler draws its own bars. The methods that _Lines inherits do nothing.
        reporter = None if os.isatty(2) else _Lines(sizes, say)  # type: ignore[abstract]
        asyncio.run(
            rattler.install(
                records, prefix, cache_dir=packages, client=self._client, execute_link_scripts=False, reporter=reporter
            )
        )
        if not reporter:
            print(file=sys.stderr, flush=True)  # The last bar does not end its line.
        shutil.rmtree(packages)

    def _solve(self, specs: list[str]) -> list[rattler.RepoDataRecord]:
        return asyncio.run(rattler.solve(self._sources, specs, gateway=self._gateway, virtual_packages=self._system))


class _Lines(InstallerReporter):
    """Progress for a log: a line for each quarter."""

    def __init__(self, sizes: dict[str, int], say: Say) -> None:
        self._sizes = sizes
        self._say = say
        self._started: dict[int, int] = {}
        self._done: list[int] = []
        self._step = 0

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self._started[operation] = self._sizes.get(package_name, 0)
        return operation

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self._done.append(self._started[cache_entry])
        done, total = sum(self._done), sum(self._sizes.values())
        if (step := done * _PROGRESS_STEPS // max(total, 1)) > self._step:
            self._step = step
            self._say(f"downloaded {_megabytes(done)} of {_megabytes(total)}")


def _megabytes(size: int) -> str:
    return f"{-(-size // 10**6)} MB"


def _licences(records: list[rattler.RepoDataRecord]) -> str:
    """Name each licence once, starting with that of the largest package."""
    by_size = sorted(records, key=lambda record: -(record.size or 0))
    names = [name.strip("()") for record in by_size for name in re.split(" AND ", record.license or "unstated terms")]
    nvidia = re.compile("NVIDIA.End.User", re.I)
    return ", ".join(dict.fromkeys(_NVIDIA_LICENCE if nvidia.search(name) else name for name in names))
