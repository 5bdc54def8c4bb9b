"""Turns a decoded frame into the picture that a player shows, at a given size."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import av
import numpy as np
from av import VideoFrame
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter

from dart_vtg.video.colour import mapped, needs_mapping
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
    """Applies rotation, mirroring and one pixel shape, and gives ordinary colours."""

    def __init__(self, pixel_aspect: Fraction | None, has_fields: bool = False) -> None:
        self.pixel_aspect, self._has_fields = pixel_aspect or 1, has_fields
        self._reformatter = VideoReformatter()
        self._orientation: Orientation | None = None

    def orientation(self, frame: VideoFrame) -> Orientation:
        # Read once: a frame whose side data was read lingers until garbage collection.
        self._orientation = self._orientation or Orientation.of(frame)
        return self._orientation

    def is_interlaced(self, frame: VideoFrame) -> bool:
        return self._has_fields or bool(frame.interlaced_frame)

    def upright_size(self, frame: VideoFrame) -> tuple[int, int]:
        """The width and height on a screen, made even, as encoders need them."""
        width, height = even(frame.width * self.pixel_aspect), even(frame.height)
        return (height, width) if self.orientation(frame).transposed else (width, height)

    def render(self, frame: VideoFrame, size: FrameSize) -> Pixels:
        transposed, row_step, column_step = self.orientation(frame)
        aspect = frame.width * float(self.pixel_aspect) / frame.height
        width, height = _scaled(1 / aspect if transposed else aspect, size)
        if self.is_interlaced(frame):  # one field needs no neighbours, so a seek gives the same
            [frame] = filtered([frame], ("field", "top"))
        pixels = self.rgb(frame, *((height, width) if transposed else (width, height)))
        if transposed:
            pixels = pixels.swapaxes(0, 1)
        pixels = pixels[::row_step, ::column_step]
        top, left = max(height - size.height, 0) // 2, max(width - size.width, 0) // 2
        return np.array(
            pixels[top : top + size.height, left : left + size.width], np.uint8, order="C"
        )

    def rgb(self, frame: VideoFrame, width: int, height: int) -> Pixels:
        """As it is stored, not turned."""
        # Planar, because FFmpeg 8 garbles packed 16-bit colours where the height stays as it is.
        depth = "gbrp16le" if needs_mapping(frame) else "rgb24"
        rgb: Any = self._reformatter.reformat(
            frame, width, height, depth, interpolation=_INTERPOLATION, threads=1
        ).to_ndarray()
        return rgb if depth == "rgb24" else mapped(rgb, frame.color_trc, frame.color_primaries)


class Shown(NamedTuple):
    """A frame and its time on screen."""

    pts: int
    start_seconds: float
    end_seconds: float
    frame: VideoFrame
    display: Display
    origin_seconds: float = 0  # the container's time at the start of playback
    is_skimmed: bool = False  # the frames up to the next keyframe were not decoded


def filtered(frames: Iterable[VideoFrame], *filters: tuple[str, str]) -> Iterator[VideoFrame]:
    """Through FFmpeg's filters, each a name and arguments. The frames share a size and format."""
    frames, graph = iter(frames), Graph()
    first, graph.threads = next(frames), 1
    entrance = graph.add_buffer(None, first.width, first.height, first.format, None, Fraction(1))
    links = [graph.add(name, arguments or None) for name, arguments in filters]
    graph.link_nodes(entrance, *links, graph.add("buffersink")).configure()
    for frame in chain([first], frames, [None]):
        graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()


def even(side: float | Fraction) -> int:
    return max(2 * round(side / 2), 2)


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
    row_bytes = plane.width // 8 if frame.format.is_bit_stream else plane.width
    return zlib.crc32(rows[::8, :row_bytes].tobytes())
