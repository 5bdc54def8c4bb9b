"""The stretch of a long video in which keyframes are chosen."""

import math

# A window covers at least this many times the event's length, so that its edges are in view.
_MARGIN = 2


def window_around(event: range, sample_count: int, max_frames: int) -> range:
    """At most `max_frames` samples centred on the event, thinned where the event is long."""
    length = min(max(max_frames, _MARGIN * len(event)), sample_count)
    start = min(max((event.start + event.stop - length) // 2, 0), sample_count - length)
    return range(start, start + length, math.ceil(length / max_frames))
