"""What the engine and its decoders say to each other."""

import math
import os
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.errors import LimitError

Pixels: TypeAlias = NDArray[np.uint8]  # RGB, channels last, upright
Audio: TypeAlias = NDArray[np.float32]  # one channel at SPEECH_RATE

SPEECH_RATE = 16_000


@dataclass(frozen=True)
class FrameSize:
    """A box and how a picture goes into it: distorted, cropped to its centre, or whole."""

    width: int
    height: int
    mode: Literal["stretch", "crop", "fit"]


@dataclass(frozen=True)
class Source:
    """A file and how to read it."""

    location: str  # an absolute path, or an address for decoders that fetch
    name: str  # as the user gave it, for messages
    decoder: Literal["av", "decord"] = "av"
    sample_fps: float = 3.0
    max_seconds: float = 24 * 3600
    max_frame_side: int = 8192
    min_change: float = 0  # frames that change less are not embedded
    from_seconds: float = 0  # a scan gives the samples from here, up to but not at `to_seconds`
    to_seconds: float = math.inf
    is_sound_only: bool = False
    is_sparse: bool = False  # the frames that are embedded are also held to a budget


def past_the_end(source: Source, duration_seconds: float) -> LimitError:
    return LimitError(
        f"{source.name} lasts {duration_seconds:,.1f} s, so it has nothing from "
        f"{source.from_seconds:,g} s on; start earlier"
    )


def locate(name: str) -> str:
    """A name's absolute path, which stays true when the working folder changes."""
    if "://" in name:
        return name
    return str(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111 (Path's raises on ~name)


class Video(NamedTuple):
    source: Source
    digest: str  # of the file's content and its edition
    size_bytes: int
    stated_seconds: float | None  # what the header claims
    picture_size: tuple[int, int]  # the width and height of its first frame, on a screen
    origin_seconds: float  # the container's time at the start of playback
    has_sound: bool = False
    has_text_track: bool = False
    sound_seconds: float | None = None  # what the header claims


class FrameId(NamedTuple):
    pts: int  # in the video track's time base
    checksum: int  # of the decoded picture: proves that a seek found this very frame


class Frame(NamedTuple):
    key: str  # equal keys mean equal pixels
    pixels: Pixels


class Samples(NamedTuple):
    """Consecutive samples. A frame that stays on screen through several is sent once."""

    pixels: Pixels  # (frames, height, width, 3), of those that are to be embedded
    frame_ids: list[FrameId]
    times_seconds: list[list[float]]  # for each frame, the samples that it stands for
    positions: list[float]  # for each frame, where it lies among all the video's embedded ones


class ScanEnd(NamedTuple):
    duration_seconds: float
    warnings: list[str]


class Sidecar(NamedTuple):
    """A subtitle file beside a video."""

    path: str
    language: str | None
    version: str
    is_settled: bool  # or it may yet change and keep its version


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str


class Subtitles(NamedTuple):
    cues: list[Cue]  # by their starts; none if the video has no subtitles that can be used
    warnings: list[str]


class Decoders(Protocol):
    """Decoding in processes that can be ended, so that a hang or crash fails one video."""

    async def identify(self, source: Source) -> Video:
        """Refuses what is no video or is past a limit, from its first frames alone."""

    def scan(self, video: Video, size: FrameSize) -> AsyncGenerator[Samples | ScanEnd, None]: ...

    async def frames_at(
        self, video: Video, frame_ids: list[FrameId], size: FrameSize
    ) -> list[Pixels]: ...

    def listen(self, video: Video, start_seconds: float) -> AsyncGenerator[Audio, None]:
        """Its sound, from that time to the end."""

    async def subtitles(
        self, video: Video, sidecars: tuple[Sidecar, ...], language: str | None
    ) -> Subtitles: ...

    async def has_text_track(self, source: Source) -> bool:
        """From the header alone, where `identify` reads the whole file."""

    async def aclose(self) -> None: ...
