"""Finds each label's video, and puts other footage in front of it for the OOD settings."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import av

from dart_launch.corpus import storage
from dart_launch.corpus.folders import list_folder
from dart_launch.evaluation.label_files import LabelError
from dart_launch.evaluation.video_names import video_id
from dart_vtg.errors import GroundingError, InputError, SettingsError
from dart_vtg.evaluation.scoring import Label
from dart_vtg.settings import Settings
from dart_vtg.video.messages import FrameSize, Pixels, locate
from dart_vtg.video.names import composed
from dart_vtg.video.playback import frame_at, pictures, source_of
from dart_vtg.video.timeline import Span
from dart_vtg.video.writing import write_pictures

_FPS = 30
_LONGEST_PREFIX_SECONDS = 3600


def with_files(labels: list[Label], videos: str) -> list[Label]:
    """Each bare id, and each name in another spelling, becomes its file's path under `videos`."""
    paths = list_folder(videos).versions
    by_spelling = {composed(path): path for path in paths}
    by_id = defaultdict(list)
    for path in sorted(paths):
        by_id[video_id(path)].append(path)

    def file_of(video: str) -> str:
        if video in paths:
            return video
        spelling = composed(video).replace("\\", "/")
        if len(matches := by_id[spelling.removeprefix("v_")]) > 1:
            raise LabelError(f"{videos} holds {' and '.join(matches)} for {video}; keep one")
        return matches[0] if matches else by_spelling.get(spelling, video)

    return [label._replace(video=file_of(label.video)) for label in labels]


def shifted(labels: list[Label], seconds: float) -> list[Label]:
    if not 0 <= seconds <= _LONGEST_PREFIX_SECONDS:
        raise SettingsError(
            f"--prepend-seconds cannot be {seconds:g}: "
            f"it should be from 0 to {_LONGEST_PREFIX_SECONDS}"
        )
    return [
        label._replace(
            windows=[Span(start + seconds, end + seconds) for start, end in label.windows],
            duration_seconds=label.duration_seconds and label.duration_seconds + seconds,
        )
        for label in labels
    ]


def with_prefixes(
    labels: list[Label], videos: str, seconds: float, folder: Path, settings: Settings
) -> list[Label]:
    """Points labels at copies, in `folder`, that begin with another of the labelled videos."""
    if not seconds:
        return labels
    if storage.is_remote(videos):
        raise SettingsError("--prepend-seconds needs --videos on this machine")
    files = {label.video: Path(locate(videos), label.video) for label in labels}
    # An order that has nothing to do with the labels', and is the same every time.
    names = sorted(files, key=lambda name: _digest(video_id(name)))
    sizes = {name: size for name in names if (size := _frame_size(files[name], settings))}
    if len(readable := list(sizes)) < 2:
        raise LabelError("--prepend-seconds needs two videos that can be read, to put one in front")

    def build(name: str, other: str) -> str:
        recipe = [
            seconds,
            *((str(files[n]), storage.version(str(files[n]))) for n in (name, other)),
        ]
        # With the label's own folders and extension, by which predictions are paired with it.
        folders = [
            part for part in Path(name).parent.parts if part not in {"..", Path(name).anchor}
        ]
        file = f"{Path(name).name.removesuffix('.mp4')}.mp4"
        path = Path(folder.absolute(), _digest(recipe), *folders, file)
        if not path.exists():
            front = islice(_looped(files[other], sizes[name]), round(seconds * _FPS))
            own = pictures(source_of(str(files[name])), 0, sizes[name], _FPS)
            with storage.explained("write", str(path)):
                path.parent.mkdir(parents=True, exist_ok=True)
            with storage.replacing(str(path), path.parent) as staged:
                try:
                    write_pictures(staged, chain(front, own), _FPS, crf="18")
                except av.FFmpegError as error:
                    raise GroundingError(f"{other} cannot be put before {name}: {error}") from None
        return str(path)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = dict(zip(readable, pool.map(build, readable, readable[1:] + readable), strict=True))
    return [label._replace(video=built.get(label.video, label.video)) for label in labels]


def _frame_size(path: Path, settings: Settings) -> FrameSize | None:
    """None for a video that cannot be read. The job will name it, and its queries score 0."""
    try:
        longest, largest = settings.max_video_seconds, settings.max_frame_side
        source = replace(source_of(str(path)), max_seconds=longest, max_frame_side=largest)
        shown = frame_at(source, 0)
    except InputError:
        return None
    return FrameSize(*shown.display.upright_size(shown.frame), "stretch")


def _looped(path: Path, size: FrameSize) -> Iterator[Pixels]:
    source = source_of(str(path))
    first = frame_at(source, 0)
    while True:
        yield first.display.render(first.frame, size)  # even of a video shorter than an interval
        yield from pictures(source, 1 / _FPS, size, _FPS)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
