"""Turns what a request names as its video into a local file, or refuses."""

import asyncio
import base64
import hashlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import httpx

from dart_launch.server.errors import ApiError
from dart_launch.server.options import ServerOptions
from dart_launch.server.uploads import Incoming, Uploads
from dart_vtg import VideoFile
from dart_vtg.errors import VideoNotFoundError

_NAME_CHARACTERS = 255


class Reference(NamedTuple):
    """One of these is set."""

    file_id: str | None = None
    data: str | None = None  # base64, bare or as a data URL
    url: str | None = None
    filename: str | None = None

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for text in self:
            digest.update((text or "").encode(errors="replace") + b"\0")
        return digest.digest()


_kept: ContextVar[tuple[Reference, VideoFile | ApiError] | None] = ContextVar("kept", default=None)


class Media:
    def __init__(self, options: ServerOptions, uploads: Uploads) -> None:
        self._uploads = uploads
        self._root = options.media_root and options.media_root.resolve()
        self._allowed_hosts = {host.lower() for host in options.allowed_hosts}
        self._client = httpx.AsyncClient(
            follow_redirects=True,
            timeout=httpx.Timeout(60, pool=None),
            headers={"Accept-Encoding": "identity"},
            event_hooks={"request": [self._check_host]},  # called for each redirect too
        )

    @asynccontextmanager
    async def kept(self, reference: Reference) -> AsyncIterator[VideoFile | ApiError]:
        """The calls inside it, and no others, share one copy of this video, or one failure."""
        async with AsyncExitStack() as stack:
            outcome: VideoFile | ApiError
            try:
                outcome = await stack.enter_async_context(self.opened(reference))
            except Exception as error:
                outcome = ApiError.of(error)
            stack.callback(_kept.reset, _kept.set((reference, outcome)))
            yield outcome

    @asynccontextmanager
    async def opened(self, reference: Reference) -> AsyncIterator[VideoFile]:
        url = reference.url or ""
        scheme = url[:8].lower().partition(":")[0] if ":" in url[:8] else ""
        if (kept := _kept.get()) and kept[0] == reference:
            if isinstance(kept[1], ApiError):
                raise kept[1].with_traceback(None)
            yield kept[1]
        elif reference.file_id is not None:
            file = self._uploads.get(reference.file_id)
            yield VideoFile(str(self._uploads.content(file)), file.filename)
        elif reference.data is None and scheme not in {"data", "http", "https"}:
            yield VideoFile(str(self._under_root(url)), url[:_NAME_CHARACTERS])
        else:
            with self._uploads.incoming() as incoming:
                path, name = incoming.folder / "content", reference.filename
                if scheme.startswith("http"):
                    await self._download(url, path, incoming)
                    name = name or url
                else:
                    await _save_base64(reference.data or url, path, incoming)
                yield VideoFile(str(path), (name or "video")[:_NAME_CHARACTERS])

    async def aclose(self) -> None:
        await self._client.aclose()

    def _under_root(self, url: str) -> Path:
        if not self._root:
            raise _forbidden("this server reads no local paths (--media-root); upload the file")
        written = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        path = self._root / written
        try:
            # Leniently first, so that a 404 tells nothing of what lies outside. But that gives up
            # at a loop of links and leaves later links unfollowed, so strictly too.
            for strict in (False, True):
                if not (path := path.resolve(strict)).is_relative_to(self._root):
                    raise _forbidden("that path lies outside the server's --media-root")
        except FileNotFoundError:
            raise VideoNotFoundError(f"{url[:_NAME_CHARACTERS]} does not exist") from None
        except (OSError, ValueError, RuntimeError):  # too long, a NUL, a loop of links
            raise ApiError(400, "invalid_value", "that is not a usable path", "video_url") from None
        return path

    async def _check_host(self, request: httpx.Request) -> None:
        host, port = (
            request.url.host,
            request.url.port or (443 if request.url.scheme == "https" else 80),
        )
        if not self._allowed_hosts & {host, f"{host}:{port}", f"[{host}]:{port}"}:
            raise _forbidden(
                f"this server fetches nothing from {host} (--allow-host); upload the file"
            )

    async def _download(self, url: str, path: Path, incoming: Incoming) -> None:
        try:
            async with self._client.stream("GET", url) as response:
                if not response.is_success:
                    raise _unfetchable(f"its server answered {response.status_code}")
                size = int(response.headers.get("content-length", 0))
                self._uploads.check_size(size)
                self._uploads.check_room(size)
                with path.open("wb") as file:
                    # Raw, so that a small compressed body cannot unpack into a huge one.
                    async for block in response.aiter_raw(2**20):
                        incoming.reserve(len(block))
                        await asyncio.to_thread(file.write, block)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise _unfetchable(type(error).__name__) from None


async def _save_base64(text: str, path: Path, incoming: Incoming) -> None:
    def save() -> None:
        encoded = "".join(text.rpartition(",")[2].split())
        path.write_bytes(base64.b64decode(encoded, validate=True))

    if text[:16].lower() in {"data:video/jpeg;", "data:video/jpeg,"}:
        message = (
            "data:video/jpeg is a list of frames, which has no times; "
            "send the video's own file, as data:video/mp4 or an upload"
        )
        raise ApiError(400, "unsupported_value", message, "video_url")
    incoming.reserve(len(text) * 3 // 4)
    try:
        await asyncio.to_thread(save)
    except ValueError:
        raise ApiError(400, "invalid_value", "the video's data is not valid base64") from None


def _forbidden(message: str) -> ApiError:
    return ApiError(403, "video_not_allowed", message, "video_url")


def _unfetchable(reason: str) -> ApiError:
    return ApiError(400, "download_failed", f"the video cannot be fetched: {reason}", "video_url")
