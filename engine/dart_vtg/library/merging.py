"""Ranks moments across videos, whose scores are on one scale."""

from dart_vtg.results import Grounding, Moment

# Grounding may rank videos otherwise than the index, so even one moment takes a few.
LEAST_SHORTLIST = 5


def ranked_moments(results: list[Grounding]) -> list[tuple[Grounding, Moment]]:
    """All that were found, best first."""
    pairs = [(result, moment) for result in results for moment in result.found_moments]
    return sorted(pairs, key=lambda pair: -pair[1].score)


def best_across(results: list[Grounding], count: int | None) -> list[Grounding]:
    """Keeps the best `count` moments, and then best guesses, up to `count` videos in all."""
    kept = {id(moment) for _, moment in ranked_moments(results)[:count]}
    for result in results:
        found = [one for one in result.moments if id(one) in kept]
        result.moments = found if result.found else result.moments[:1]
    listed = [result for result in results if result.moments]
    listed.sort(key=lambda result: (not result.found, -result.moments[0].score))
    listed = listed or results[:1]  # to say that nothing was found
    return [one.model_copy(update={"id": str(n)}) for n, one in enumerate(listed[:count], 1)]
