"""TimeLens2's question, and its answer: a JSON array of [start, end] pairs."""

import re

from dart_vtg.video.timeline import Span

# Word for word what it was trained on (github.com/MCG-NJU/TimeLens2, Apache-2.0).
QUESTION = (
    "You are given a video.\nTask: temporal retrieval.\n"
    'Given the query: "{query}", return ALL time spans (in seconds) where the query is relevant.\n'
    "Output format MUST be a JSON array of [start, end] pairs, e.g. [[0, 3.5], [10, 12]].\n"
)
GRAMMAR = """root ::= "[" (span ("," " "? span)*)? "]"
span ::= "[" seconds "," " "? seconds "]"
seconds ::= ("0" | [1-9] [0-9]{0,6}) ("." [0-9]{1,2})?"""
NO_SPANS = "[]"
_SPAN = re.compile(r"\[([\d.]+), ?([\d.]+)\]")


def read_spans(text: str, window: Span) -> list[Span] | None:
    """The spans cut to the window: none for "not there", and None for an unusable answer."""
    if text == NO_SPANS:
        return []
    low, high = window
    # Not parsed as JSON, so that an answer that ran out of tokens keeps its finished spans.
    spans = [Span(max(float(a), low), min(float(b), high)) for a, b in _SPAN.findall(text)]
    return [span for span in spans if span.start_seconds <= span.end_seconds] or None
