"""Writes pictures as a video with a constant frame rate."""

from collections.abc import Iterable
from pathlib import Path

import av

from dart_vtg.video.messages import Pixels

# PyAV converts with BT.601, and an untagged HD picture would be read as BT.709.
_X264 = {"preset": "veryfast", "colorspace": "smpte170m"}


def write_pictures(path: Path, pictures: Iterable[Pixels], fps: int, **x264_options: str) -> Path:
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, {**_X264, **x264_options})
        assert isinstance(stream, av.VideoStream)
        for number, picture in enumerate(pictures):
            if not number:
                stream.height, stream.width, _ = picture.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path
