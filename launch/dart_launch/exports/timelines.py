"""OpenTimelineIO and CMX 3600: the moments end to end, as a rough cut."""

from opentimelineio import adapters, schema
from opentimelineio.opentime import RationalTime, to_timecode

from dart_launch.exports.cuts import Cut, one_line
from dart_launch.exports.footage import Footage, can_drop_frames
from dart_vtg.errors import GroundingError

_TITLE = "dart-vtg"
_MOST_EVENTS = 999
_TIMECODE_RATES = [24000 / 1001, 24, 25, 30000 / 1001, 30, 48000 / 1001, 48, 50, 60000 / 1001, 60]


def otio(cuts: list[Cut]) -> str:
    footage = _footage(cuts)
    picture, sound = schema.Track("Picture"), schema.Track("Sound", kind=schema.TrackKind.Audio)
    for cut in cuts:
        own = footage[cut.video]
        media = schema.ExternalReference(cut.path.as_uri(), own.frames(0, cut.duration_seconds))
        facts = {_TITLE: {"query": cut.query, "rank": cut.rank, "score": cut.moment.score}}
        frames = own.of_moment(cut.moment)
        clip = schema.Clip(one_line(cut.query), media, frames, metadata=facts)
        picture.append(clip)
        sound.append(clip.clone() if own.has_sound else schema.Gap(duration=frames.duration))
    tracks = [picture, sound] if any(own.has_sound for own in footage.values()) else [picture]
    start = RationalTime(0, footage[cuts[0].video].rate) if cuts else None
    return adapters.write_to_string(schema.Timeline(_TITLE, tracks, start), "otio_json")


def edl(cuts: list[Cut]) -> str:
    """The format has one frame rate: that of the first cut's video, or the nearest to it."""
    if len(cuts) > _MOST_EVENTS:
        raise GroundingError(f"an EDL holds {_MOST_EVENTS} cuts, not {len(cuts):,}; export .otio")
    footage = _footage(cuts)
    first = footage[cuts[0].video] if cuts else Footage(25, 0, False, False)
    rate = min(_TIMECODE_RATES, key=lambda usual: abs(usual - first.rate))
    drops_frames = first.drops_frames and can_drop_frames(rate)
    lines, record = [f"TITLE: {_TITLE}", _mode(drops_frames), ""], 0
    mode = drops_frames
    for number, cut in enumerate(cuts, 1):
        own = footage[cut.video]
        if own.rate != rate:
            own = own.counted_at(rate, drops_frames)
        if own.drops_frames != mode:
            lines.append(_mode(mode := own.drops_frames))
        frames = own.of_moment(cut.moment)
        start, length = frames.start_time.to_frames(), frames.duration.to_frames()
        edges = [(start, mode), (start + length, mode)]
        edges += [(record, drops_frames), (record := record + length, drops_frames)]
        times = " ".join(to_timecode(RationalTime(n, rate), rate, drop) for n, drop in edges)
        lines += [
            f"{number:03}  AX       {'AA/V' if own.has_sound else 'V':<5} C        {times}",
            f"* FROM CLIP NAME: {one_line(cut.path.name)}",
            f"* FROM CLIP: {one_line(str(cut.path))}",
            f"* COMMENT: {one_line(cut.query)}",
            "",
        ]
    return "\r\n".join(lines)


def _mode(drops_frames: bool) -> str:
    return f"FCM: {'' if drops_frames else 'NON-'}DROP FRAME"


def _footage(cuts: list[Cut]) -> dict[str, Footage]:
    sources = {cut.video: cut.source for cut in cuts}
    return {video: Footage.of(source) for video, source in sources.items()}
