"""Clips with known colours, fields and changes, made from the standards' own formulas."""

import io
from fractions import Fraction

import av
import numpy as np

from tests.support.clips import HEIGHT, WIDTH, numbered_picture

RED = (200, 40, 40)
PQ, HLG = 16, 18
_RED_AND_BLUE_SHARES = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
}
_BT709_TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]


def bt2020_signal(colour, transfer):
    """An ordinary colour in BT.2020, from 0 to 255, with white at 203 nits (BT.2408)."""
    light = _BT709_TO_BT2020 @ (np.array(colour) / 255) ** 2.4
    if transfer == PQ:
        power = (light * 203 / 10_000) ** (2610 / 16384)
        ratio = (3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)
        return 255 * ratio ** (2523 / 32)
    if transfer == HLG:
        screen = light * 203 / 1000
        scene = screen * (screen @ [0.2627, 0.6780, 0.0593]) ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        return 255 * np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return 255 * light ** (1 / 2.4)


def write_colour(path, colour, matrix, size=(64, 64), **tags):
    """0.4 s of one colour in 10 bits, coded with `matrix` whatever the tags say."""
    (red, green, blue), (kr, kb) = np.array(colour) / 255, _RED_AND_BLUE_SHARES[matrix]
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    values = (
        64 + 876 * luma,
        512 + 448 * (blue - luma) / (1 - kb),
        512 + 448 * (red - luma) / (1 - kr),
    )
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 5, {"preset": "ultrafast", "qp": "4"})
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p10le"
        for name, number in tags.items():
            setattr(stream.codec_context, name, number)
        for _ in range(2):
            frame = av.VideoFrame(*size, "yuv420p10le")
            for plane, value in zip(frame.planes, values, strict=True):
                plane.update(np.full(plane.buffer_size // 2, round(value), np.uint16))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_interlaced(path, codec):
    """One second of an upright bar that has moved on between each two fields."""
    with av.open(path, "w") as container:
        options = {"flags": "+ildct+ilme", "b": "4M"}
        if codec == "mjpeg":  # as from a capture card: only the container tells of the fields
            options = {"field_order": "tt", "qmax": "2", "color_range": "pc"}
        stream = container.add_stream(codec, 25, options)
        stream.width, stream.height = WIDTH, HEIGHT
        for number in range(25):
            picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
            for field in (0, 1):
                left = (2 * number + field) * 7 % (WIDTH - 20)
                picture[field::2, left : left + 20] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return path


def combing(picture):
    """How much neighbouring rows differ. The woven bar gives 18."""
    return np.abs(np.diff(picture.astype(int), axis=0)).mean()


def write_changing(path, container_format):
    """Numbered parts of 2 s: 2:1 at 25 fps, 4:1 in wide pixels at 10, and a small square at 50."""
    parts = [(WIDTH, HEIGHT, 1, 25), (WIDTH, HEIGHT, 2, 10), (48, 48, 1, 50)]
    content = io.BytesIO()
    for index, (width, height, pixel_aspect, fps) in enumerate(parts):
        with av.open(content, "w", container_format) as container:
            stream = container.add_stream("libx264", fps, {"bf": "0"})
            stream.width, stream.height = width, height
            stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
            for number in range(2 * fps):
                frame = av.VideoFrame.from_ndarray(numbered_picture(number))
                frame.pts, frame.time_base = 2 * fps * index + number, Fraction(1, fps)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    path.write_bytes(content.getvalue())
    return path
