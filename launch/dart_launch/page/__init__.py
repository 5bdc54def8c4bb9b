"""The view of results, as the server's page and as a report: one self-contained file."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

MARK = '<meta name="generator" content="dart-vtg">'
_PARTS = ("nav", "work", "editor", "picks")


@cache
def live_page() -> str:
    scripts = [f"live/{name}.js" for name in ("api", "upload", "picks", "library", "start")]
    return _page({part: _asset(f"live/{part}.html") for part in _PARTS}, scripts, None)


def report_page(data: dict[str, Any]) -> str:
    return _page(dict.fromkeys(_PARTS, ""), ["report.js"], data)


def _page(parts: dict[str, str], scripts: list[str], data: object) -> str:
    """The scripts are joined into one module, and so share their names."""
    script = "".join(map(_asset, ["elements.js", "player.js", "cards.js", *scripts]))
    style = _asset("style.css")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src 'self' data:; media-src 'self' blob: data: file:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'"
    )
    # With no "<" in it, users' text cannot close the element that holds it.
    embedded = json.dumps(data).replace("<", "\\u003c")
    template = Template(_asset("page.html"))
    return template.substitute(
        parts, mark=MARK, policy=policy, style=style, data=embedded, script=script
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
