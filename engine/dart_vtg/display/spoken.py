"""The drawing of a result that was heard, for which no frame has been embedded."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace

import numpy as np

from dart_vtg.display.illustration import Illustration, Thumbnail
from dart_vtg.display.thumbnails import THUMBNAIL_SIZE, data_url
from dart_vtg.errors import LimitError
from dart_vtg.video.messages import Decoders, Samples, Video
from dart_vtg.video.timeline import Span

_CURVE_POINTS, _MOST_THUMBNAILS = 600, 12


async def illustrate_spoken(
    video: Video, scores: dict[Span, float], duration_seconds: float, decoders: Decoders
) -> Illustration:
    """The curve is the moments' scores, and the pictures are of their middles."""
    step = duration_seconds / _CURVE_POINTS
    curve = np.zeros(_CURVE_POINTS)
    for (start, end), score in reversed(scores.items()):
        curve[int(start / step) : int(end / step) + 1] = score
    spans = [] if video.source.is_sound_only else sorted(list(scores)[:_MOST_THUMBNAILS])
    pictures = await asyncio.gather(*(_thumbnail(video, sum(s) / 2, decoders) for s in spans))
    return Illustration(
        times_seconds=((np.arange(_CURVE_POINTS) + 0.5) * step).round(3).tolist(),
        similarity=curve.tolist(),
        thumbnails=list(filter(None, pictures)),
        origin_seconds=round(video.origin_seconds, 3),
    )


async def _thumbnail(video: Video, seconds: float, decoders: Decoders) -> Thumbnail | None:
    end = seconds + 1 / video.source.sample_fps
    part = video._replace(source=replace(video.source, from_seconds=seconds, to_seconds=end))
    with suppress(LimitError):  # the sound goes on after the picture
        async with aclosing(decoders.scan(part, THUMBNAIL_SIZE)) as scan:
            [first, *_] = [message async for message in scan if isinstance(message, Samples)]
            return Thumbnail(time_seconds=round(seconds, 3), url=data_url(first.pixels[0]))
    return None
