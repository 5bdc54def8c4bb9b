"""Turns a decoded frame into the picture that a player shows, at a given size."""

import struct
import zlib
from typing import NamedTuple

import numpy as np
from av import VideoFrame
from av.video import VideoStream
from av.video.reformatter import Interpolation, VideoReformatter

from dart_vtg.video.messages import FrameSize, Pixels

_INTERPOLATION = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# A sliver of a frame must not be blown up to a huge one on its way to being cropped.
_MAX_CROP_RATIO = 8


class Orientation(NamedTuple):
    transposed: bool
    row_step: int
    column_step: int

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # The matrix takes the stored (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)


class Display:
    """Applies a track's rotation, mirroring and pixel shape."""

    def __init__(self, stream: VideoStream) -> None:
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._reformatter = VideoReformatter()
        self._orientation: Orientation | None = None

    def upright_size(self, frame: VideoFrame) -> tuple[int, int]:
        """The width and height on a screen, made even, as encoders need them."""
        sides = frame.width * self._pixel_aspect, frame.height
        width, height = (max(2 * round(side / 2), 2) for side in sides)
        return (height, width) if Orientation.of(frame).transposed else (width, height)

    def render(self, frame: VideoFrame, size: FrameSize) -> Pixels:
        # Read once: a frame whose side data was read lingers until garbage collection.
        self._orientation = self._orientation or Orientation.of(frame)
        transposed, row_step, column_step = self._orientation
        aspect = frame.width * self._pixel_aspect / frame.height
        width, height = _scaled(1 / aspect if transposed else aspect, size)
        stored = (height, width) if transposed else (width, height)
        scaled = self._reformatter.reformat(
            frame, *stored, format="rgb24", interpolation=_INTERPOLATION, threads=1
        )
        pixels = scaled.to_ndarray()
        if transposed:
            pixels = pixels.swapaxes(0, 1)
        pixels = pixels[::row_step, ::column_step]
        top, left = max(height - size.height, 0) // 2, max(width - size.width, 0) // 2
        return np.array(
            pixels[top : top + size.height, left : left + size.width], np.uint8, order="C"
        )


class Shown(NamedTuple):
    """A frame and its time on screen."""

    pts: int
    start_seconds: float
    end_seconds: float
    frame: VideoFrame
    display: Display
    origin_seconds: float = 0  # the container's time at the start of playback


def _scaled(aspect: float, size: FrameSize) -> tuple[int, int]:
    if size.mode == "stretch":
        return size.width, size.height
    if size.mode == "crop":
        aspect = min(max(aspect, 1 / _MAX_CROP_RATIO), _MAX_CROP_RATIO)
    height = (max if size.mode == "crop" else min)(size.height, size.width / aspect)
    return max(round(height * aspect), 2), max(round(height), 2)


def checksum(frame: VideoFrame) -> int:
    """Of every eighth row of the first plane, without its padding."""
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return zlib.crc32(rows[::8, : plane.width].tobytes())
