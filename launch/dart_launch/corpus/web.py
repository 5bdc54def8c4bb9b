"""Files at http addresses. Each is read in one request, since many servers have no ranges."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO

import httpx

from dart_vtg.errors import first_line

_SILENCE_SECONDS = 60


def is_address(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def version(address: str) -> str:
    try:
        with _response("HEAD", address) as response:
            headers = response.headers
    except OSError:  # a signed address is often good for GET alone
        headers = httpx.Headers()
    if "Content-Length" not in headers:
        with _response("GET", address) as response:
            headers = response.headers
    marks = [headers[mark] for mark in ("ETag", "Last-Modified") if headers.get(mark)]
    return "-".join([str(headers.get("Content-Length")), *marks])


def download(address: str, file: BinaryIO) -> None:
    with _response("GET", address) as response:
        file.writelines(response.iter_bytes())


@contextmanager
def _response(method: str, address: str) -> Iterator[httpx.Response]:
    """Fails as a local file does, with an OSError."""
    try:
        with _client().stream(method, address) as response:
            if not response.is_success:
                kind = FileNotFoundError if response.status_code in (404, 410) else OSError
                raise kind(f"the server answered {response.status_code} {response.reason_phrase}")
            yield response
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise OSError(first_line(error)) from None


@cache
def _client() -> httpx.Client:
    headers = {"Accept-Encoding": "identity"}  # so that the stated length is the file's
    return httpx.Client(headers=headers, timeout=_SILENCE_SECONDS, follow_redirects=True)
