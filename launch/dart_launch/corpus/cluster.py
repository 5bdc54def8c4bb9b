"""Connects to a Ray cluster, or starts a private one that stays on loopback and calls no one."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dart_launch.corpus.errors import JobError
from dart_vtg.errors import first_line

_OBJECT_STORE_BYTES = 2**30
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str | None) -> Iterator[dict[str, str]]:
    """Yields the variables that actors must set to run as this user does."""
    import ray

    if ray.is_initialized():  # the caller's own connection, and theirs to close
        yield {}
        return
    if address:
        try:
            ray.init(address, **_QUIET)
        except Exception as error:  # Ray's types differ for addresses, tokens and versions
            raise JobError(
                f"cannot join the Ray cluster at {address}: {first_line(error)}"
            ) from None
        try:
            yield {}
        finally:
            ray.shutdown()
        return

    # The folder holds sockets, whose paths must be short: TMPDIR may be too long.
    with tempfile.TemporaryDirectory(
        prefix="dart-", dir=_short_temp(), ignore_cleanup_errors=True
    ) as folder:
        user_home = {"HOME": str(Path.home())}
        with private_ray(Path(folder)):
            try:
                ray.init(
                    "local",
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _temp_dir=folder,
                    **_QUIET,
                )
                os.environ.update(user_home)  # Ray's own processes have started
                yield user_home
            finally:
                ray.shutdown()


@contextmanager
def private_ray(home: Path) -> Iterator[None]:
    """Ray processes started in here need a token, listen on loopback and send nothing out."""
    from ray._private import ray_constants

    # Without this file Ray asks cloud metadata addresses where it runs, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_worker_niceness": "0",  # at Ray's 15, any busy program takes nearly all of a core
    }
    was_open = ray_constants.ENABLE_RAY_CLUSTER
    try:
        with _environment(variables):
            ray_constants.ENABLE_RAY_CLUSTER = False
            _reread_authentication()
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_open
        _reread_authentication()


def _reread_authentication() -> None:
    """Ray reads these variables once, on import, which may be long past."""
    from ray._raylet import AuthenticationTokenLoader, Config

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _short_temp() -> str:
    return min(tempfile.gettempdir(), "/tmp", key=len)
