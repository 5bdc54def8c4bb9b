"""What a decoder process does, with either decoder."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import av
import numpy as np

from dart_vtg.errors import VideoChangedError
from dart_vtg.video.av_reader import AvReader
from dart_vtg.video.container import open_file, open_video, stated_seconds
from dart_vtg.video.decord_reader import DecordReader
from dart_vtg.video.messages import FrameId, FrameSize, Pixels, Samples, ScanEnd, Source, Video
from dart_vtg.video.picture import Display, checksum
from dart_vtg.video.thinning import Sampled, thinned

_KEPT_PER_MESSAGE, _FRAMES_PER_MESSAGE = 16, 512

OnProgress = Callable[[], None]


def _ignore() -> None:
    pass


def identify(source: Source, on_progress: OnProgress = _ignore) -> Video:
    with open_video(source) as (container, stream):
        AvReader(container, stream, source, on_progress).check_start()
        stated = stated_seconds(container, stream)
    digest = hashlib.sha256()
    with open_file(source) as file:
        while block := file.read(2**22):
            digest.update(block)
            on_progress()
        return Video(source, digest.hexdigest(), file.tell(), stated)


def scan(
    source: Source, size: FrameSize, on_progress: OnProgress = _ignore
) -> Iterator[Samples | ScanEnd]:
    with _open(source, on_progress) as (reader, display):
        rendered = (
            Sampled(display.render(frame, size), FrameId(pts, checksum(frame)), times)
            for pts, frame, times in reader.samples()
        )
        pixels, rows = [], []
        for frame, is_kept, position in thinned(rendered, source.min_change):
            pixels += [frame.pixels] * is_kept
            rows.append((frame.frame_id, frame.times_seconds, position))
            if len(pixels) == _KEPT_PER_MESSAGE or len(rows) == _FRAMES_PER_MESSAGE:
                yield Samples(np.array(pixels, np.uint8), *map(list, zip(*rows, strict=True)))
                pixels, rows = [], []
        if rows:
            yield Samples(np.array(pixels, np.uint8), *map(list, zip(*rows, strict=True)))
        yield reader.end()


def frames_at(
    source: Source, frame_ids: list[FrameId], size: FrameSize, on_progress: OnProgress = _ignore
) -> list[Pixels]:
    """The very frames that `scan` gave: by seeking, or from the start where seeking misleads."""
    missing = dict(sorted(frame_ids))
    found: dict[int, Pixels] = {}

    def keep(pts: int, frame: av.VideoFrame, display: Display) -> None:
        if pts in missing and checksum(frame) == missing[pts]:
            found[pts] = display.render(frame, size)
            del missing[pts]

    with _open(source, on_progress) as (reader, display):
        for pts, frame in reader.seek(list(missing)):
            keep(pts, frame, display)
    if missing:
        with _open(source, on_progress) as (reader, display):
            for pts, frame, _ in reader.samples():
                keep(pts, frame, display)
                if not missing:
                    break
    if missing:
        raise VideoChangedError.of(source.name)
    return [found[frame_id.pts] for frame_id in frame_ids]


@contextmanager
def _open(
    source: Source, on_progress: OnProgress
) -> Iterator[tuple[AvReader | DecordReader, Display]]:
    with open_video(source) as (container, stream):
        reader_type = DecordReader if source.decoder == "decord" else AvReader
        yield reader_type(container, stream, source, on_progress), Display(stream)
