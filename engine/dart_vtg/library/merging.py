"""Ranks moments across videos. Scores come from cosines alone, so they can be compared."""

from dart_vtg.results import Grounding, Moment

_WEAK_SCORE = 0.5


def ranked_moments(results: list[Grounding]) -> list[tuple[Grounding, Moment]]:
    """All that were found, best first."""
    pairs = [(result, moment) for result in results if result.found for moment in result.moments]
    return sorted(pairs, key=lambda pair: -pair[1].score)


def best_across(results: list[Grounding], count: int) -> list[Grounding]:
    """Keeps the best `count` moments, and then best guesses, up to `count` videos in all."""
    for result in results:
        best, *others = result.moments
        result.moments = [
            best,
            *(one for one in others if result.found and one.score >= _WEAK_SCORE),
        ]
    kept = {id(moment) for _, moment in ranked_moments(results)[:count]}
    for result in results:
        result.moments = [one for one in result.moments if id(one) in kept or not result.found]
    listed = [result for result in results if result.moments]
    listed.sort(key=lambda result: (not result.found, -result.moments[0].score))
    return [one.model_copy(update={"id": str(n)}) for n, one in enumerate(listed[:count], 1)]
