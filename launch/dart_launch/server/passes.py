"""A cookie for `<video>` and `<img>`, which cannot send the key. It opens only what they load."""

import hmac
import secrets
import time

from starlette.requests import HTTPConnection
from starlette.responses import Response

MEDIA_PREFIX = "/v1/media"
_LIFE_SECONDS = 3600
# Not the key, so that a pass tells nothing about it. A restart ends every pass.
_SECRET = secrets.token_bytes(32)


def grant_pass(request: HTTPConnection, response: Response) -> None:
    # With no path it takes the route's folder, which is right under a proxy's prefix too.
    response.set_cookie(
        _cookie_name(request),
        _signed(str(int(time.time()) + _LIFE_SECONDS)),
        max_age=_LIFE_SECONDS,
        path=None,
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )


def has_pass(request: HTTPConnection) -> bool:
    if request.scope["method"] != "GET" or not request.scope["path"].startswith(f"{MEDIA_PREFIX}/"):
        return False
    given = request.cookies.get(_cookie_name(request), "")
    expiry = given.partition(".")[0]
    is_ours = secrets.compare_digest(given.encode(), _signed(expiry).encode())
    return is_ours and int(expiry) > time.time()


def _signed(expiry: str) -> str:
    return f"{expiry}.{hmac.new(_SECRET, expiry.encode(), 'sha256').hexdigest()}"


def _cookie_name(request: HTTPConnection) -> str:
    """Servers on one host share their cookies."""
    return f"dart-vtg-media-{request.scope['server'][1]}"
