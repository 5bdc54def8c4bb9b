"""OpenTimelineIO and CMX 3600: the moments end to end, as a rough cut."""

from opentimelineio import adapters, schema
from opentimelineio.opentime import RationalTime, to_timecode

from dart_launch.exports.cuts import Cut, one_line
from dart_launch.exports.footage import Footage, Timecode, can_drop_frames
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
        media.name = one_line(cut.path.name)
        facts = {_TITLE: {"query": cut.query, "rank": cut.rank, "score": cut.moment.score}}
        if cut.moment.text:
            facts[_TITLE]["text"] = cut.moment.text
        frames = own.frames(*cut.span)
        clip = schema.Clip(cut.label, media, frames, metadata=facts)
        picture.append(clip)
        sound.append(clip.clone() if own.has_sound else schema.Gap(duration=frames.duration))
    tracks = [picture, sound] if any(own.has_sound for own in footage.values()) else [picture]
    start = RationalTime(0, footage[cuts[0].video].rate) if cuts else None
    return adapters.write_to_string(schema.Timeline(_TITLE, tracks, start), "otio_json")


def edl(cuts: list[Cut]) -> str:
    """The format has one frame rate, which follows the first cut's video."""
    if len(cuts) > _MOST_EVENTS:
        raise GroundingError(f"an EDL holds {_MOST_EVENTS} cuts, not {len(cuts):,}; export .otio")
    footage = _footage(cuts)
    first = footage[cuts[0].video] if cuts else Footage(25, Timecode(), False, False)
    rate = _timecode_rate(first.rate)
    drops_frames = first.drops_frames and can_drop_frames(rate)
    lines, record = [f"TITLE: {_TITLE}", _mode(drops_frames), ""], 0
    mode = drops_frames
    for number, cut in enumerate(cuts, 1):
        own = footage[cut.video]
        if own.rate != rate:
            own = own.counted_at(rate, drops_frames)
        if own.drops_frames != mode:
            lines.append(_mode(mode := own.drops_frames))
        frames = own.frames(*cut.span)
        start, length = frames.start_time.to_frames(), frames.duration.to_frames()
        edges = [(start, mode), (start + length, mode)]
        edges += [(record, drops_frames), (record := record + length, drops_frames)]
        times = " ".join(to_timecode(RationalTime(n, rate), rate, drop) for n, drop in edges)
        lines += [
            f"{number:03}  AX       {'AA/V' if own.has_sound else 'V':<5} C        {times}",
            f"* FROM CLIP NAME: {one_line(cut.path.name)}",
            # With the usual "FROM CLIP:" for the path, Premiere names every clip UNKNOWN.
            f"* OTIO REFERENCE FROM: {one_line(str(cut.path))}",
            f"* COMMENT: {cut.label}",
            "",
        ]
    return "\r\n".join(lines)


def _timecode_rate(rate: float) -> float:
    """The nearest of those whose frames line up with the video's: 30 for 15, and 50 for 100."""
    ratios = {usual: max(usual / rate, rate / usual) for usual in _TIMECODE_RATES}
    aligned = [usual for usual, ratio in ratios.items() if abs(ratio - round(ratio)) < 1e-4]
    # A fractional rate's timecode drifts from the clock, so it suits only footage of such a rate.
    whole = [usual for usual in _TIMECODE_RATES if usual == round(usual)]
    return min(aligned or whole, key=ratios.__getitem__)


def _mode(drops_frames: bool) -> str:
    return f"FCM: {'' if drops_frames else 'NON-'}DROP FRAME"


def _footage(cuts: list[Cut]) -> dict[str, Footage]:
    sources = {cut.video: cut.source for cut in cuts}
    return {video: Footage.of(source) for video, source in sources.items()}
