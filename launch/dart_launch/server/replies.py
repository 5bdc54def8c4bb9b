"""Sends the answer of work that may take long, and stops the work if the client leaves."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from dart_launch.server.errors import ApiError

Answer = TypeVar("Answer")

HEARTBEAT = b": waiting\n\n"
# A stream starts only after this, so that a bad video still gets a status of its own.
_HEARTBEAT_SECONDS = 2
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def event(data: object, name: str | None = None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + to_json(data) + b"\n\n"


@dataclass
class Stream(Generic[Answer]):
    closing: Callable[[Answer], Iterable[bytes]]
    opening: Iterable[bytes] = ()
    heartbeat: Callable[[], bytes] = lambda: HEARTBEAT
    failure: Callable[[ApiError], bytes] = lambda error: event(error.body)


class Reply(Response, Generic[Answer]):
    """The work's answer as JSON, or as server-sent events."""

    def __init__(self, work: Coroutine[Any, Any, Answer], stream: Stream[Answer] | None) -> None:
        super().__init__()
        self.work, self._stream = work, stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self.work)
        watcher = asyncio.create_task(_cancel_on_disconnect(receive, work))
        try:
            await asyncio.wait([work], timeout=_HEARTBEAT_SECONDS if self._stream else None)
            if work.cancelled():
                return
            if work.done():
                work.result()  # an error, with nothing sent yet
            if self._stream:
                await _send_events(work, self._stream, send)
            else:
                await Response(to_json(work.result()), media_type="application/json")(
                    scope, receive, send
                )
        finally:
            watcher.cancel()
            work.cancel()


async def while_connected(request: Request, work: Coroutine[Any, Any, Answer]) -> Answer:
    """For a route whose answer is a file."""
    task = asyncio.create_task(work)
    watcher = asyncio.create_task(_cancel_on_disconnect(request.receive, task))
    try:
        await asyncio.wait([task])
    finally:
        watcher.cancel()
        task.cancel()
    if task.cancelled():
        raise ApiError(499, "client_left", "the client closed the connection")
    return task.result()


async def _send_events(work: asyncio.Task[Answer], stream: Stream[Answer], send: Send) -> None:
    async def write(events: Iterable[bytes], is_last: bool = False) -> None:
        await send(
            {"type": "http.response.body", "body": b"".join(events), "more_body": not is_last}
        )

    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    await write(stream.opening)
    while not work.done():
        await write([stream.heartbeat()])
        await asyncio.wait([work], timeout=_HEARTBEAT_SECONDS)
    if work.cancelled():
        return
    try:
        ending = list(stream.closing(work.result()))
    except Exception as error:
        ending = [stream.failure(ApiError.of(error))]
    await write(ending, is_last=True)


async def _cancel_on_disconnect(receive: Receive, work: asyncio.Task[Any]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()
