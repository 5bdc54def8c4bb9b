"""What a decoder process does, with either decoder."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import av
import numpy as np

from dart_vtg.errors import VideoChangedError
from dart_vtg.video.av_reader import AvReader
from dart_vtg.video.clock import SampleGrid
from dart_vtg.video.container import check_length, open_file, open_media, stated_seconds
from dart_vtg.video.decord_reader import DecordReader
from dart_vtg.video.messages import (
    Audio,
    FrameId,
    FrameSize,
    Pixels,
    Samples,
    ScanEnd,
    Source,
    Video,
    past_the_end,
)
from dart_vtg.video.picture import Display, Shown, checksum
from dart_vtg.video.rationing import rationed
from dart_vtg.video.skimming import spread, with_exact_cuts
from dart_vtg.video.sound import mono_seconds
from dart_vtg.video.subtitles import read_subtitles, text_tracks
from dart_vtg.video.thinning import Sampled, thinned

_KEPT_PER_MESSAGE, _FRAMES_PER_MESSAGE = 16, 512
_SECONDS_PER_MESSAGE = 30

OnProgress = Callable[[], None]
subtitles = read_subtitles


def _ignore() -> None:
    pass


def check(source: Source, on_progress: OnProgress = _ignore) -> None:
    AvReader(source, on_progress).check_start()


def identify(source: Source, on_progress: OnProgress = _ignore) -> Video:
    with open_media(source) as container:
        sound = next(iter(container.streams.audio), None)
        seconds = stated_seconds(container, sound) if sound and sound.time_base else None
        tracks = bool(sound), bool(text_tracks(container)), seconds
        if source.is_sound_only:
            check_length(seconds or 0, source)
            edition, facts = b"", (seconds, (0, 0), (container.start_time or 0) / av.time_base)
    if not source.is_sound_only:
        reader = AvReader(source, on_progress)
        reader.check_start()
        edition = reader.edition
        facts = reader.stated_seconds, reader.picture_size, reader.origin_seconds
    digest = hashlib.sha256(edition)
    with open_file(source) as file:
        while block := file.read(2**22):
            digest.update(block)
            on_progress()
        return Video(source, digest.hexdigest(), file.tell(), *facts, *tracks)


def has_text_track(source: Source, on_progress: OnProgress = _ignore) -> bool:
    with open_media(source) as container:
        return bool(text_tracks(container))


def listen(
    source: Source, origin_seconds: float, start_seconds: float, on_progress: OnProgress = _ignore
) -> Iterator[Audio]:
    seconds = mono_seconds(source, origin_seconds, start_seconds, on_progress)
    while block := list(islice(seconds, _SECONDS_PER_MESSAGE)):
        yield np.concatenate(block)


def scan(
    source: Source, size: FrameSize, on_progress: OnProgress = _ignore
) -> Iterator[Samples | ScanEnd]:
    reader = _reader(source, on_progress)
    frames: Iterator[Sampled] = (_rendered(*one, size) for one in _samples(reader, source))
    if source.is_sparse:
        frames = with_exact_cuts(frames, lambda key: _unskimmed(key, source, size, on_progress))
        placed = spread(rationed(thinned(frames, source.min_change, is_sparse=True)))
    else:
        placed = thinned(frames, source.min_change)
    pixels, rows = [], []
    for frame, is_kept, position in placed:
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

    source = replace(source, is_sparse=False)  # or frames between keyframes would be passed over
    reader = _reader(source, on_progress)
    for sought in reader.seek(list(missing)):
        keep(*sought)
    for one, _ in _samples(reader, source) if missing else ():
        keep(one.pts, one.frame, one.display)
        if not missing:
            break
    # Stored features may hold timestamps that an earlier release's clock had moved.
    for one in reader.play(0) if missing and isinstance(reader, AvReader) else ():
        own = checksum(one.frame)
        for pts in [pts for pts, wanted in missing.items() if wanted == own]:
            keep(pts, one.frame, one.display)
        if not missing:
            break
    if missing:
        raise VideoChangedError.of(source.name)
    return [found[frame_id.pts] for frame_id in frame_ids]


def _reader(source: Source, on_progress: OnProgress) -> AvReader | DecordReader:
    return (DecordReader if source.decoder == "decord" else AvReader)(source, on_progress)


def _rendered(shown: Shown, times_seconds: list[float], size: FrameSize) -> Sampled:
    frame_id = FrameId(shown.pts, checksum(shown.frame))
    pixels = shown.display.render(shown.frame, size)
    return Sampled(pixels, frame_id, times_seconds, shown.is_skimmed)


def _unskimmed(
    keyframe: Sampled, source: Source, size: FrameSize, on_progress: OnProgress
) -> Iterator[Sampled]:
    """The samples that a keyframe stood for, each by its own frame."""
    grid, wanted = SampleGrid(source.sample_fps), keyframe.times_seconds
    for shown in AvReader(source, on_progress).play(wanted[0], lead_seconds=0):
        end = min(shown.end_seconds, wanted[-1] + 0.5 / source.sample_fps)
        if times := grid.between(max(shown.start_seconds, wanted[0]), end):
            yield _rendered(shown, times, size)
        if wanted[-1] in times or shown.start_seconds > wanted[-1]:
            return


def _samples(
    reader: AvReader | DecordReader, source: Source
) -> Iterator[tuple[Shown, list[float]]]:
    """Each frame that is on screen at a sample of the range, with those samples' times."""
    grid, has_sampled, nearest = SampleGrid(source.sample_fps), False, None
    start, end = grid.around(source.from_seconds, source.to_seconds)
    # The picture may end before the range's first sample, so the one before it is read too.
    for shown in reader.sampled(grid, max(start - 1 / source.sample_fps, 0)):
        if times := grid.between(max(shown.start_seconds, start), min(shown.end_seconds, end)):
            has_sampled = True
            yield shown, times
        elif not has_sampled and (times := grid.between(shown.start_seconds, shown.end_seconds)):
            nearest = shown, [min(times, key=lambda time: abs(time - start))]
        if shown.end_seconds >= end and (has_sampled or nearest):
            break
    if source.from_seconds >= (seconds := reader.end().duration_seconds):
        raise past_the_end(source, seconds)
    if not has_sampled:
        yield nearest or (shown, [shown.start_seconds])  # shorter than half an interval
