import pytest

from dart_vtg.video.times import parse_seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (" 12 ", 12),
        (".5", 0.5),
        ("1e2", 100),
        ("1:23", 83),
        ("90:00", 5400),
        ("00:01:23.5", 83.5),
        ("1:08.04", 68.04),
        ("25:00:00", 90_000),
    ],
)
def test_seconds_and_clock_times_are_read(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "soon", "nan", "1e999", "1_0", "1,5", "1:5", "1:60", "1:60:00", "01:00:04:12"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_seconds(text)
