"""The ways in which a picture may stand in a video: mirrored or not, with or without its bars."""

import numpy as np
from PIL import Image, ImageOps

from dart_vtg.video.messages import FrameSize, Pixels

# Brightness levels by which a bar's pixels may differ, as JPEG leaves them, and the share of a
# line that may differ by more.
_BAR_LEVELS, _STRAY_SHARE = 16, 0.02
# Less than this left is a small thing on a plain ground, and more is no bar worth a second look.
_LEAST_AREA, _MOST_AREA = 0.1, 0.95


def views_of(pixels: Pixels, size: FrameSize) -> list[Pixels]:
    """At the encoder's size. The video may have the same bars, so the whole is kept too."""
    pictures = [pixels]
    inner = without_bars(pixels)
    if _LEAST_AREA < inner.size / pixels.size < _MOST_AREA:
        pictures.append(inner)
    sized = [_sized(picture, size) for picture in pictures]
    return [view for picture in sized for view in (picture, picture[:, ::-1])]


def without_bars(pixels: Pixels) -> Pixels:
    """Less the outer rows and columns that have the colour of its corner."""
    differs = np.abs(pixels.astype(np.int16) - pixels[0, 0]).max(axis=2) > _BAR_LEVELS
    rows, columns = (np.flatnonzero(differs.mean(axis) > _STRAY_SHARE) for axis in (1, 0))
    if not (len(rows) and len(columns)):
        return pixels
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _sized(pixels: Pixels, size: FrameSize) -> Pixels:
    """As the decoders size a frame."""
    resize = ImageOps.fit if size.mode == "crop" else Image.Image.resize
    box = size.width, size.height
    return np.asarray(resize(Image.fromarray(pixels), box, Image.Resampling.BILINEAR))
