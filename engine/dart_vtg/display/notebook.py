"""A result as a notebook shows it: a timeline and thumbnails, with no script."""

from html import escape

from dart_vtg.display.illustration import THUMBNAIL_SIZE, data_url
from dart_vtg.errors import GroundingError
from dart_vtg.results import Grounding, Moment
from dart_vtg.video.playback import frame_at, source_of
from dart_vtg.video.timeline import clock

_MOMENTS_WITH_PICTURES, _PICTURES_PER_MOMENT = 3, 4
_ACCENT = "#14a37f"


def as_html(result: Grounding) -> str:
    if result.error:
        body = f"<p>{escape(result.error.message)}</p>"
    elif not (result.found and result.duration_seconds):
        body = "<p>Not found</p>"
    else:
        rows = (_moment(result.video, rank, one) for rank, one in enumerate(result.moments, 1))
        body = _timeline(result.moments, result.duration_seconds) + "".join(rows)
    warnings = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in result.warnings)
    heading = f"<p><b>{escape(result.query)}</b> in {escape(result.video)}</p>"
    # The classes keep MathJax from reading the user's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{body}{warnings}</div>'


def _timeline(moments: list[Moment], duration_seconds: float) -> str:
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


def _moment(video: str, rank: int, moment: Moment) -> str:
    start, end = moment.start_seconds, moment.end_seconds
    count = _PICTURES_PER_MOMENT if rank <= _MOMENTS_WITH_PICTURES else 0
    times = [start + (end - start) * (number + 0.5) / count for number in range(count)]
    pictures = "".join(_picture(video, seconds) for seconds in times)
    return f"<p>{rank}. {clock(start)} to {clock(end)}, score {moment.score:.2f}<br>{pictures}</p>"


def _picture(video: str, seconds: float) -> str:
    try:
        shown = frame_at(source_of(video), seconds)
    except GroundingError:  # the result may have outlived its file
        return ""
    url = data_url(shown.display.render(shown.frame, THUMBNAIL_SIZE))
    return f'<img src="{url}" alt="Frame at {clock(seconds)}" style="display:inline;margin:2px">'
