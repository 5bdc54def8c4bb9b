"""Clips whose every frame says which frame it is."""

import os
from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 192, 96, 12
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=40:scenecut=0"}


def numbered_picture(number):
    """The number as black and white bars, above a red left half and a blue right half."""
    picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    bars = (number >> np.arange(BITS) & 1).repeat(WIDTH // BITS) * 255
    picture[: HEIGHT // 2] = bars[:, None]
    picture[HEIGHT // 2 :, : WIDTH // 2, 0] = picture[HEIGHT // 2 :, WIDTH // 2 :, 2] = 255
    return picture


def number_of(picture):
    height, width, _ = picture.shape
    centres = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return int((picture[height // 4, centres, 1] > 127) @ (1 << np.arange(BITS)))


def write_numbered(
    path,
    seconds=4,
    *,
    fps=25,
    ticks=None,
    first_tick=0,
    codec="libx264",
    pixel_format="yuv420p",
    sound_seconds=0,
    prepare=None,
    store=lambda picture: picture,
    **open_options,
):
    """`ticks` are the frames' times in units of 1 / fps; `prepare` adjusts the stream."""
    ticks = range(round(seconds * fps)) if ticks is None else ticks
    with av.open(f"file:{path}", "w", **open_options) as container:
        options = {"libx264": B_FRAMES, "libx265": {"x265-params": "log-level=none"}}.get(codec, {})
        stream = container.add_stream(codec, fps, dict(options))
        stream.height, stream.width, _ = store(numbered_picture(0)).shape
        stream.pix_fmt = pixel_format
        if prepare:
            prepare(stream)
        if sound_seconds:
            add_silence(container, sound_seconds)
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(store(numbered_picture(number)))
            )
            frame.pts, frame.time_base = first_tick + tick, 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if codec == "libsvtav1" and hasattr(os, "sched_setscheduler"):
        # Run as root, it makes this thread real-time, and so every process started after it.
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


def add_silence(container, seconds, codec="aac"):
    stream = container.add_stream(codec, 48000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * seconds), "f4"), "fltp", "mono")
    frame.sample_rate, frame.pts = 48000, 0
    container.mux(stream.encode(frame) + stream.encode())


def write_sound(path):
    with av.open(path, "w") as container:
        add_silence(container, 1)
    return path


def cut_short(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path
