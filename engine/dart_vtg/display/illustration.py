"""What a person needs to see of a result: the relevance curve and a few small pictures."""

import base64
import io
import math

import numpy as np
from PIL import Image

from dart_vtg.results import Grounding, Illustration, Thumbnail
from dart_vtg.video.messages import FrameSize, Pixels
from dart_vtg.video.timeline import Curve, Timeline

THUMBNAIL_SIZE = FrameSize(192, 144, "fit")
_CURVE_POINTS = 600


def samples_to_show(result: Grounding, timeline: Timeline) -> list[int]:
    """The keyframes, or where the method chose none, the middle of each moment."""
    times = [keyframe.time_seconds for keyframe in result.keyframes] or [
        (moment.start_seconds + moment.end_seconds) / 2 for moment in result.moments
    ]
    return [int(np.abs(timeline.times_seconds - seconds).argmin()) for seconds in times]


def illustration(curve: Curve, timeline: Timeline, pictures: dict[int, Pixels]) -> Illustration:
    # Thinned by maximum, so that a short event in a long video keeps its peak.
    starts = np.arange(0, len(curve), math.ceil(len(curve) / _CURVE_POINTS))
    return Illustration(
        times_seconds=timeline.times_seconds[starts].round(3).tolist(),
        similarity=np.maximum.reduceat(curve, starts).round(4).tolist(),
        thumbnails=[
            Thumbnail(time_seconds=round(timeline.times_seconds[sample], 3), url=data_url(pixels))
            for sample, pixels in sorted(pictures.items())
        ],
    )


def data_url(pixels: Pixels) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
