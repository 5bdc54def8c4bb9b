import pytest

from dart_vtg.judges.native_video.spans import read_spans
from dart_vtg.video.timeline import Span


@pytest.mark.parametrize(
    ("answer", "spans"),
    [
        ("[[3601, 3603.5], [3610,3612]]", [(3601, 3603.5), (3610, 3612)]),
        ("[[3590.0, 3700.0]]", [(3600, 3620)]),
        ("[[3605, 3602], [3610, 3612], [3615, 36", [(3610, 3612)]),
        ("[]", []),
        ("[[0, 3.5]]", None),
        ("[[36", None),
    ],
)
def test_an_answer_gives_its_finished_spans_within_the_window(answer, spans):
    assert read_spans(answer, Span(3600, 3620)) == spans
