"""The view of results, as the server's page and as a report: one self-contained file."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

MARK = '<meta name="generator" content="dart-vtg">'


@cache
def live_page() -> str:
    return _page(_asset("form.html"), "live.js", None)


def report_page(data: dict[str, Any]) -> str:
    return _page("", "report.js", data)


def _page(form: str, script_name: str, data: object) -> str:
    script, style = _asset("view.js") + _asset(script_name), _asset("style.css")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; media-src 'self' blob: data: file:; connect-src 'self'; base-uri 'none'"
    )
    # With no "<" in it, users' text cannot close the element that holds it.
    embedded = json.dumps(data).replace("<", "\\u003c")
    template = Template(_asset("page.html"))
    return template.substitute(
        mark=MARK, policy=policy, style=style, form=form, data=embedded, script=script
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
