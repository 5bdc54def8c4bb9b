"""Chooses which of a video's sound tracks is heard."""

from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import av
from av.stream import Disposition

from dart_vtg.video.container import open_media
from dart_vtg.video.messages import Source

_TRIED_PACKETS = 50  # a recording that was cut may start with some that do not decode
_ASIDE = Disposition.comment | Disposition.visual_impaired | Disposition.hearing_impaired


class Sound(NamedTuple):
    tracks: tuple[int, ...] = ()  # by stream index: none, one, or pairs of a left and a right
    layout: str = "stereo"
    is_lost: bool = False  # the video has sound, and none of it decodes


def choose_sound(source: Source) -> Sound:
    """The default track or else the first, of those that decode."""
    with open_media(source) as container:
        tracks = container.streams.audio
        known = [track for track in tracks if track.codec_context]
        for track in sorted(known, key=_preference):
            if not _decodes(source, track.index):
                continue
            if track.channels != 1:
                return Sound((track.index,))
            # Broadcast cameras give each channel a track, left before right.
            alike = [other.index for other in known if _kind(other) == _kind(track)]
            left = alike.index(track.index) // 2 * 2
            if pairs := alike[left : len(alike) // 2 * 2]:
                return Sound(tuple(pairs))
            return Sound((track.index,), "mono")
        return Sound(is_lost=bool(tracks))


def _preference(track: av.AudioStream) -> tuple[bool, bool]:
    return not track.disposition & Disposition.default, bool(track.disposition & _ASIDE)


def _kind(track: av.AudioStream) -> tuple[object, ...]:
    """A translation or a commentary is no half of a pair."""
    codec, role = track.codec_context, track.disposition & _ASIDE
    return codec.name, codec.channels, codec.sample_rate, track.language or "und", role


def _decodes(source: Source, index: int) -> bool:
    with open_media(source) as container, suppress(av.FFmpegError):
        for packet in islice(container.demux(container.streams[index]), _TRIED_PACKETS):
            with suppress(av.FFmpegError):
                if packet.decode():
                    return True
    return False
