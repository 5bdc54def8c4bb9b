"""Refuses JSON that would take far more memory parsed than as text: `{},` grows 25-fold."""

import codecs
import json
import re
from itertools import accumulate

from dart_launch.server.errors import ApiError

MAX_VALUES = 200_000
MAX_DEPTH = 64
_BRACKET = re.compile(r"[][{}]")
_ENCODING_BYTES = 4  # what `json.detect_encoding` reads


class JsonLimits:
    """Counts a document's values and nesting piece by piece, without parsing it."""

    def __init__(self) -> None:
        self._head = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._open_escape = ""
        self._is_in_string = False
        self._values = self._depth = 0

    def feed(self, piece: bytes) -> None:
        outside = self._outside_strings(self._decode(piece))
        self._values += sum(map(outside.count, ",[{"))
        if self._values > MAX_VALUES:
            raise _past(f"holds more than {MAX_VALUES:,} values")
        steps = (1 if bracket[0] in "[{" else -1 for bracket in _BRACKET.finditer(outside))
        for depth in accumulate(steps, initial=self._depth):
            if depth > MAX_DEPTH:
                raise _past(f"is nested more than {MAX_DEPTH} deep")
            if depth < 0:
                raise ApiError(400, "invalid_json", "the body is not valid JSON")
        self._depth = depth

    def _decode(self, piece: bytes) -> str:
        if not self._decoder:
            piece = self._head = self._head + piece
            if len(piece) < _ENCODING_BYTES:
                return ""
            self._decoder = codecs.getincrementaldecoder(json.detect_encoding(piece))("replace")
        return self._decoder.decode(piece)

    def _outside_strings(self, text: str) -> str:
        text = (self._open_escape + text).replace("\\\\", "").replace('\\"', "")
        self._open_escape = "\\" * text.endswith("\\")
        stretches = text.split('"')
        outside = stretches[self._is_in_string :: 2]
        self._is_in_string ^= len(stretches) % 2 == 0
        return "".join(outside)


def _past(what: str) -> ApiError:
    return ApiError(413, "limit_exceeded", f"the JSON {what}, the limit")
