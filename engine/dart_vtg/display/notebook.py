"""A result as a notebook shows it: a timeline and thumbnails, with no script."""

from html import escape

from dart_vtg.display.thumbnails import THUMBNAIL_SIZE, data_url
from dart_vtg.errors import GroundingError
from dart_vtg.video.playback import frame_at, source_of
from dart_vtg.video.timeline import Span, clock

_MOMENTS_WITH_PICTURES, _PICTURES_PER_MOMENT = 3, 4
_ACCENT = "#14a37f"


def as_html(
    query: str,
    video: str,
    duration_seconds: float,
    moments: list[tuple[Span, str]],
    notes: list[str],
) -> str:
    """Each moment comes with its caption."""
    body = _timeline([span for span, _ in moments], duration_seconds) if moments else ""
    body += "".join(_moment(video, rank, *moment) for rank, moment in enumerate(moments, 1))
    body += "".join(f"<p>{escape(note)}</p>" for note in notes)
    heading = f"<p><b>{escape(query)}</b> in {escape(video)}</p>"
    # The classes keep MathJax from reading the user's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{body}</div>'


def _timeline(moments: list[Span], duration_seconds: float) -> str:
    bars = "".join(
        f'<div style="position:absolute;height:100%;min-width:2px;background:{_ACCENT};'
        f"opacity:{0.4 if rank else 1};left:{moment.start_seconds / duration_seconds:.2%};"
        f'width:{(moment.end_seconds - moment.start_seconds) / duration_seconds:.2%}"></div>'
        for rank, moment in enumerate(moments)
    )
    return (
        f'<div class="timeline" style="position:relative;height:1em;background:#8883">{bars}</div>'
        f'<div>0:00.0<span style="float:right">{clock(duration_seconds)}</span></div>'
    )


def _moment(video: str, rank: int, span: Span, caption: str) -> str:
    start, end = span
    count = _PICTURES_PER_MOMENT if rank <= _MOMENTS_WITH_PICTURES else 0
    times = [start + (end - start) * (number + 0.5) / count for number in range(count)]
    pictures = "".join(_picture(video, seconds) for seconds in times)
    return f"<p>{rank}. {clock(start)} to {clock(end)}, {caption}<br>{pictures}</p>"


def _picture(video: str, seconds: float) -> str:
    try:
        shown = frame_at(source_of(video), seconds)
    except GroundingError:  # the result may have outlived its file
        return ""
    url = data_url(shown.display.render(shown.frame, THUMBNAIL_SIZE))
    return f'<img src="{url}" alt="Frame at {clock(seconds)}" style="display:inline;margin:2px">'
