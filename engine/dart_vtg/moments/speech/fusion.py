"""Joins the moments that were seen with those that were heard."""

from bisect import bisect
from collections.abc import Sequence
from typing import Literal

from dart_vtg.results import Grounding, Moment
from dart_vtg.settings import Settings
from dart_vtg.video.timeline import Span

# Words and what they go with are seldom exactly together.
_SLACK_SECONDS, _ORDER_SECONDS = 1.5, 30
_APART_SHARE = 0.1  # of its score, for what is said where the rest is not seen
# A picture that hardly changes matches everywhere or nowhere, which says nothing of when.
_VAGUE_SHARE = 0.5
_UNSURE = 0.55


def together(
    seen: Sequence[Moment], heard: Sequence[Moment], order: Literal["later", "earlier"] | None
) -> list[Moment]:
    """Each heard moment, with the chance that the rest is seen then too.

    With an order, the moment runs from the first of the two to the second.
    """
    joined = []
    for said in heard:
        near = [one for one in seen if _fits(one, said, order)]
        if best := max(near, key=lambda one: one.score, default=None):
            update: dict[str, object] = {"evidence": "both"}
            update["score"] = round(said.score * best.score, 4)
            if order:
                update["start_seconds"] = min(best.start_seconds, said.start_seconds)
                update["end_seconds"] = max(best.end_seconds, said.end_seconds)
        else:
            most = max((one.score for one in seen), default=0)
            update = {"score": round(said.score * most * _APART_SHARE, 4)}
        joined.append(said.model_copy(update=update))
    return _apart(joined)


def either(picture: Grounding, heard: Sequence[Moment]) -> list[Moment]:
    """Both kinds in one list. Where they agree, one moment stands for the two."""
    spoken = list(heard)
    found = [one for one in spoken if one.score >= picture.min_score]
    moments = []
    for seen in picture.moments:
        shared = [said for said in found if said.span.iou(seen.span)]
        if found and is_vague(seen, picture):
            moments += (
                [] if shared else [seen.model_copy(update={"score": round(seen.score / 2, 4)})]
            )
        elif shared and seen.score >= picture.min_score:
            said, score = shared[0], 1 - (1 - seen.score) * (1 - shared[0].score)
            surer = seen if seen.score >= said.score else said
            update = {"score": round(score, 4), "evidence": "both", "text": said.text}
            moments.append(surer.model_copy(update=update))
            gone = shared if surer is seen else [said]
            found, spoken = ([one for one in own if one not in gone] for own in (found, spoken))
        elif not shared:
            moments.append(seen)
    return _apart([*moments, *spoken])


def capped(moments: Sequence[Moment], most_score: float = _UNSURE) -> list[Moment]:
    return [one.model_copy(update={"score": min(one.score, most_score)}) for one in moments]


def is_vague(moment: Moment, result: Grounding) -> bool:
    seconds = moment.end_seconds - moment.start_seconds
    return seconds > _VAGUE_SHARE * (result.duration_seconds or 0)


def with_moments(
    result: Grounding, moments: Sequence[Moment], settings: Settings, warnings: Sequence[str] = ()
) -> Grounding:
    """The result with the best of these in place of its own."""
    ranked = sorted(moments, key=lambda one: -one.score)
    found = [one for one in ranked if one.score >= settings.min_score]
    kept = found if settings.every else ranked[: settings.top_k]
    return warned(result.model_copy(update={"moments": kept, "found": bool(found)}), warnings)


def warned(result: Grounding, warnings: Sequence[str]) -> Grounding:
    return result.model_copy(update={"warnings": [*dict.fromkeys([*result.warnings, *warnings])]})


def _apart(moments: list[Moment]) -> list[Moment]:
    """Best first, without any that overlaps a better one."""
    kept, spans = [], list[Span]()
    for moment in sorted(moments, key=lambda one: -one.score):
        place = bisect(spans, moment.span)
        if not any(map(moment.span.iou, spans[max(place - 1, 0) : place + 1])):
            spans.insert(place, moment.span)
            kept.append(moment)
    return kept


def _fits(seen: Moment, said: Moment, order: Literal["later", "earlier"] | None) -> bool:
    if order is None:
        gap = max(seen.start_seconds, said.start_seconds) - min(seen.end_seconds, said.end_seconds)
        return gap <= _SLACK_SECONDS
    first, second = (seen, said) if order == "later" else (said, seen)
    is_in_order = sum(first.span) < sum(second.span)  # by their middles
    return is_in_order and second.start_seconds - first.end_seconds <= _ORDER_SECONDS
