"""How the server listens, and what it may read and store."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from dart_vtg.errors import SettingsError


@dataclass(frozen=True)
class ServerOptions:
    data_dir: Path
    host: str
    port: int
    api_key: str | None
    media_root: Path | None
    allowed_hosts: list[str]
    max_upload_bytes: int
    upload_quota_bytes: int
    max_json_bytes: int
    max_waiting: int
    drain_seconds: int
    library: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise SettingsError(
                f"--host {self.host} can be reached from other machines, so it needs --api-key "
                "(or DART_VTG_API_KEY)"
            )
        if self.media_root and not self.media_root.is_dir():
            raise SettingsError(f"--media-root {self.media_root} is not a folder")
        for folder in self.library:
            if not folder.is_dir():
                raise SettingsError(f"--library {folder} is not a folder")
        for inner, outer in permutations(self.library, 2):
            if outer.resolve() in inner.resolve().parents:
                raise SettingsError(f"--library {outer} already holds {inner}; give one of them")
        for host in self.allowed_hosts:
            if "/" in host or "*" in host:
                raise SettingsError(f"--allow-host takes one HOST or HOST:PORT, not {host}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
