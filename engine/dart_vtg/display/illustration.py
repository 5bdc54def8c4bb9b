"""What a person needs to see of a result: its curve and a few small pictures."""

import math

import numpy as np
from pydantic import BaseModel, Field

from dart_vtg.display.thumbnails import data_url
from dart_vtg.video.messages import Pixels
from dart_vtg.video.timeline import Curve, Timeline

_CURVE_POINTS = 600


class Thumbnail(BaseModel):
    time_seconds: float
    url: str = Field(description="A JPEG as a data URL.")


class Illustration(BaseModel):
    """A result's smoothed similarity curve, and pictures of its keyframes."""

    times_seconds: list[float]
    similarity: list[float]
    thumbnails: list[Thumbnail]
    origin_seconds: float = Field(0, description="The file's own timestamp at the result's time 0.")


def outline(curve: Curve) -> Curve:
    """Thinned by maximum, so that a short event in a long video keeps its peak."""
    return np.maximum.reduceat(curve, _point_starts(len(curve)))


def illustration(
    points: Curve, timeline: Timeline, pictures: dict[int, Pixels], origin_seconds: float
) -> Illustration:
    return Illustration(
        times_seconds=timeline.times_seconds[_point_starts(len(timeline))].round(3).tolist(),
        similarity=points.round(4).tolist(),
        thumbnails=[
            Thumbnail(time_seconds=round(timeline.times_seconds[sample], 3), url=data_url(pixels))
            for sample, pixels in sorted(pictures.items())
        ],
        origin_seconds=round(origin_seconds, 3),
    )


def _point_starts(sample_count: int) -> range:
    return range(0, sample_count, math.ceil(sample_count / _CURVE_POINTS))
