"""The mirror, proxy and certificates that the user has set for conda or mamba."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import yaml

from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

CHANNEL = "conda-forge"
_NAMES = (".condarc", "condarc", ".mambarc")


class Network(NamedTuple):
    # A URL, or the bare name for py-rattler's default.
    channel: str
    # The variables through which py-rattler learns of a proxy or a certificate.
    variables: dict[str, str]
    verifies: bool


def network_settings(machine: Machine) -> Network:
    settings: dict[str, Any] = {}
    for path in _files(machine):
        try:
            found = yaml.safe_load(machine.text(path)) or {}
        except yaml.YAMLError as error:
            raise UsageError(f"{path}: {' '.join(str(error).split())}") from error
        if not isinstance(found, dict):
            raise UsageError(f"{path}: expected settings, as in `channel_alias: URL`")
        for key, value in found.items():
            known = settings.get(key)
            settings[key] = {**known, **value} if isinstance(known, dict) and isinstance(value, dict) else value
    for key in ("channel_alias", "ssl_verify"):
        for tool in ("CONDA", "MAMBA"):
            settings[key] = machine.getenv(f"{tool}_{key.upper()}") or settings.get(key)

    variables = {
        spelling: os.path.expandvars(str(url))
        for scheme, url in _table(settings, "proxy_servers").items()
        for spelling in (f"{scheme}_proxy", f"{scheme}_proxy".upper())
        if url and scheme in ("http", "https")
    }
    verify = os.path.expanduser(str(settings["ssl_verify"]))
    bundles = [verify, *map(machine.getenv, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))]
    if bundle := next((path for path in bundles if path and machine.identity(path)), None):
        variables["SSL_CERT_DIR" if machine.is_dir(bundle) else "SSL_CERT_FILE"] = machine.absolute(bundle)
    return Network(os.path.expandvars(_channel(settings)), variables, verify.lower() not in ("false", "no", "off", "0"))


def _channel(settings: dict[str, Any]) -> str:
    """Return where the user gets conda-forge from, by the most specific setting that says so."""
    mirrors = _table(settings, "mirrored_channels").get(CHANNEL) or _table(settings, "custom_multichannels").get(
        CHANNEL
    )
    urls = [*_urls(mirrors), *(f"{url}/{CHANNEL}" for url in _urls(_table(settings, "custom_channels").get(CHANNEL)))]
    urls += [url for url in _urls(settings.get("channels")) if url.endswith(f"/{CHANNEL}")]
    urls += [f"{url}/{CHANNEL}" for url in _urls(settings.get("channel_alias"))]
    return urls[0] if urls else CHANNEL


def _urls(value: object) -> list[str]:
    return [item.rstrip("/") for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    return settings[key] if isinstance(settings.get(key), dict) else {}


def _files(machine: Machine) -> list[str]:
    """Return the files that conda and mamba read, each to be laid over those before it."""
    home, conda = machine.getenv("HOME"), machine.getenv("CONDA_EXE")
    roots = [os.path.dirname(os.path.dirname(conda)), *map(machine.getenv, ("CONDA_ROOT", "MAMBA_ROOT_PREFIX"))]
    own = [f"{machine.getenv('XDG_CONFIG_HOME') or f'{home}/.config'}/conda", f"{home}/.conda", home]
    paths = []
    for folder in filter(None, ["/etc/conda", "/var/lib/conda", *roots, *own, machine.getenv("CONDA_PREFIX")]):
        pieces = sorted(name for name in machine.names(f"{folder}/condarc.d") if name.endswith((".yml", ".yaml")))
        paths += [*(f"{folder}/{name}" for name in _NAMES), *(f"{folder}/condarc.d/{name}" for name in pieces)]
    return [*paths, *filter(None, map(machine.getenv, ("CONDARC", "MAMBARC")))]
