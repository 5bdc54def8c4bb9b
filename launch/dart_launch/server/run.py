"""Runs the server until it is told to stop, then lets its requests finish."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from dart_launch.server.app import create_app
from dart_launch.server.options import ServerOptions
from dart_launch.server.service import Service
from dart_vtg import AsyncGrounder, Settings
from dart_vtg.errors import SettingsError

logger = logging.getLogger(__name__)


def run_server(
    settings: Settings,
    options: ServerOptions,
    grounder: Callable[..., AsyncGrounder] = AsyncGrounder,
) -> None:
    is_ipv6 = ":" in options.host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        raise SettingsError(
            f"cannot listen on {options.host} port {options.port}: {error.strerror}; "
            "change --port or --host"
        ) from None
    with listener:
        # Connections inherit it. Without it each reply waits 40 ms between its head and body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            service = Service(settings, options, grounder)
        except OSError as error:
            raise SettingsError(
                f"--data-dir {options.data_dir} is unusable: {error.strerror}"
            ) from None
        host = f"[{options.host}]" if is_ipv6 else options.host
        logger.info("listening on http://%s:%d", host, listener.getsockname()[1])
        # uvloop where there is one: it keeps `/health` quick when the server is flooded.
        with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
            runner.run(_serve(service, options, listener))


async def _serve(service: Service, options: ServerOptions, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_app(service, options),
        log_level="warning",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=options.drain_seconds,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again once it has drained, but the engine must still be closed.
        signal.signal(number, lambda *_: None)
    engine = asyncio.create_task(service.run())
    engine.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        await server.serve([listener])
        if engine.done():
            engine.result()  # the models did not load
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        engine.cancel()
        await service.aclose()
