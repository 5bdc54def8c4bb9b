"""What every request passes before a route sees it: who may call, and how much."""

import asyncio
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dart_launch.server.errors import ApiError
from dart_launch.server.json_limits import JsonLimits
from dart_launch.server.metrics import Metrics
from dart_launch.server.options import ServerOptions, is_loopback
from dart_launch.server.passes import has_pass

_PUBLIC_PATHS = {"/", "/health", "/openapi.json"}
# JSON bodies are held in memory, so together they may be only a few of the largest.
_LARGEST_BODIES_AT_ONCE = 4
_BODY_STALL_SECONDS = 60
# Or clients that ignore Retry-After would keep the server busy refusing them.
_REFUSAL_DELAY_SECONDS = 0.25
MULTIPART_OVERHEAD_BYTES = 2**16


class Guard:
    def __init__(self, app: ASGIApp, options: ServerOptions, metrics: Metrics) -> None:
        self._app, self._options, self._metrics = app, options, metrics
        self._json_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        with self._metrics.request(scope, send) as counted_send:
            try:
                headers = Headers(scope=scope)
                self._check_caller(scope, headers)
                if scope["method"] == "POST":
                    await self._admit(scope, headers, receive, counted_send)
                else:
                    await self._app(scope, receive, counted_send)
            except Exception as error:
                await ApiError.of(error).response()(scope, receive, counted_send)

    def _check_caller(self, scope: Scope, headers: Headers) -> None:
        key, host = self._options.api_key, headers.get("host", "")
        # Another site's name can be pointed at this machine. With a key, that gains it nothing.
        if not key and not is_loopback(_host_name(host)):
            raise ApiError(403, "host_not_allowed", "without an API key, call it as localhost")
        origin, site = headers.get("origin"), headers.get("sec-fetch-site")
        is_foreign = site in {"cross-site", "same-site"} or (
            origin and site != "same-origin" and origin.partition("://")[2] != host
        )
        if is_foreign and (scope["method"], scope["path"]) != ("GET", "/"):
            raise ApiError(403, "origin_not_allowed", "other websites may not call this server")
        if key and scope["path"] not in _PUBLIC_PATHS and not has_pass(HTTPConnection(scope)):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode("latin-1"), key.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise ApiError(401, "invalid_api_key", "the API key is missing or wrong")

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        options, is_upload = self._options, scope["path"] == "/v1/files"
        received, expects_body, json_limits = 0, True, JsonLimits()

        def check_size(size: int) -> None:
            if is_upload and size > options.max_upload_bytes + MULTIPART_OVERHEAD_BYTES:
                raise too_large("upload", options.max_upload_bytes, "--max-upload")
            if not is_upload and size > options.max_json_bytes:
                raise too_large("JSON body", options.max_json_bytes, "--max-json")

        async def counted_receive() -> Message:
            nonlocal received, expects_body
            try:
                async with asyncio.timeout(_BODY_STALL_SECONDS if expects_body else None):
                    message = await receive()
            except TimeoutError:
                raise ApiError(408, "body_stalled", "the request's body stopped arriving") from None
            expects_body = message.get("more_body", False)
            size = len(message.get("body", b""))
            received += size
            self._json_bytes += 0 if is_upload else size
            check_size(received)
            if size and self._json_bytes > _LARGEST_BODIES_AT_ONCE * options.max_json_bytes:
                raise ApiError(429, "overloaded", "too many large bodies at once; use /v1/files")
            if not is_upload:
                json_limits.feed(message.get("body", b""))
            return message

        check_size(int(headers.get("content-length", 0)))
        if self._metrics.waiting >= options.max_waiting:
            await asyncio.sleep(_REFUSAL_DELAY_SECONDS)
            message = f"{options.max_waiting} requests are waiting, the limit (--max-waiting)"
            raise ApiError(429, "overloaded", message)
        self._metrics.waiting += 1
        try:
            await self._app(scope, counted_receive, send)
        finally:
            self._metrics.waiting -= 1
            self._json_bytes -= 0 if is_upload else received


def too_large(what: str, limit_bytes: int, flag: str) -> ApiError:
    message = f"the {what} is past the limit of {limit_bytes:,} bytes ({flag})"
    return ApiError(413, "limit_exceeded", message)


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
