import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dart_launch.server.errors import ApiError
from dart_launch.server.json_limits import MAX_DEPTH, MAX_VALUES, JsonLimits


def feed(content, piece_bytes):
    limits = JsonLimits()
    for start in range(0, len(content), piece_bytes):
        limits.feed(content[start : start + piece_bytes])


@settings(deadline=None, database=None)
@given(
    st.text('"\\[]{},n∢猫'), st.integers(1, 9), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_nesting_is_measured_exactly_whatever_the_strings_hold(text, piece_bytes, encoding):
    document = text
    for _ in range(MAX_DEPTH // 2):
        document = {text: [text, document]}
    feed(json.dumps(document, ensure_ascii=False).encode(encoding), piece_bytes)
    with pytest.raises(ApiError, match="nested"):
        feed(json.dumps([document], ensure_ascii=False).encode(encoding), piece_bytes)


def test_values_are_counted_and_commas_in_text_are_not():
    feed(json.dumps([","] * MAX_VALUES).encode(), 2**16)
    with pytest.raises(ApiError, match="values"):
        feed(json.dumps([0] * (MAX_VALUES + 1)).encode(), 2**16)
