"""`dart-vtg serve`."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path
from pydantic import ByteSize, TypeAdapter

from dart_launch.cli.options import panel_option
from dart_vtg.settings import API_KEY_VARIABLE, Settings

_option = partial(panel_option, "Server")


def _size(text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a size such as 500MB") from None


def serve(
    host: Annotated[str, _option("--host", "HOST", "Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, _option("--port", "N", "0 takes a free one.", min=0, max=65535)] = 8000,
    api_key: Annotated[
        str | None, _option("--api-key", "KEY", "What clients must send.", envvar=API_KEY_VARIABLE)
    ] = None,
    library: Annotated[
        list[Path] | None,
        _option("--library", "FOLDER", "Kept indexed, for search on the page; repeatable."),
    ] = None,
    media_root: Annotated[
        Path | None, _option("--media-root", "DIR", "Requests may name files under it.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        _option("--allow-host", "HOST", "Videos may be fetched from it; repeatable."),
    ] = None,
    data_dir: Annotated[
        Path | None, _option("--data-dir", "DIR", "Holds uploads. Default: the user's data folder.")
    ] = None,
    max_upload: Annotated[
        str, _option("--max-upload", "SIZE", "The largest video.", callback=_size)
    ] = "4GiB",
    upload_quota: Annotated[
        str, _option("--upload-quota", "SIZE", "For all stored uploads.", callback=_size)
    ] = "20GiB",
    max_json: Annotated[
        str, _option("--max-json", "SIZE", "The largest JSON body.", callback=_size)
    ] = "256MiB",
    max_waiting: Annotated[
        int, _option("--max-waiting", "N", "Requests past it get a 429.", min=1)
    ] = 256,
    drain_seconds: Annotated[
        int, _option("--drain-seconds", "N", "How long requests may run on after SIGTERM.", min=0)
    ] = 300,
    *,
    settings: Settings,
) -> None:
    """Serve an OpenAI-compatible API, and a page for one video or a library."""
    from dart_launch.server.options import ServerOptions
    from dart_launch.server.run import run_server

    options = ServerOptions(
        (data_dir or user_data_path("dart-vtg")).absolute(),
        host,
        port,
        api_key,
        media_root,
        allow_host or [],
        int(max_upload),
        int(upload_quota),
        int(max_json),
        max_waiting,
        drain_seconds,
        [folder.expanduser() for folder in library or []],
    )
    handler, logger = logging.StreamHandler(), logging.getLogger("dart_launch")
    handler.setFormatter(logging.Formatter("dart-vtg: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    run_server(settings, options)
