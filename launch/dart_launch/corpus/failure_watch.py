"""Stops a run in which nearly everything fails."""

from collections import Counter

from pydantic_core import from_json

from dart_launch.corpus.errors import JobError
from dart_launch.corpus.ledger import Stored
from dart_vtg.errors import RequestError

# Fewer failures than this prove nothing about the rest.
_ENOUGH_FAILURES = 20


def check_failures(
    causes: Counter[str], examples: dict[str, str], tried: int, what: str, max_share: float
) -> None:
    if causes.total() >= _ENOUGH_FAILURES and causes.total() > max_share * tried:
        [(code, _)] = causes.most_common(1)
        raise JobError(
            f"stopped, since {causes.total():,} of {tried:,} {what} failed, most with {code} "
            f"({examples[code]}); mend that, or go on with --max-failure-share 1"
        )


class FailureWatch:
    """Counts videos, not rows: one bad video with many queries says little."""

    def __init__(self, earlier_successes: int, max_share: float) -> None:
        self._successes, self._max_share = earlier_successes, max_share
        self._causes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._streak = 0
        self._failed: set[str] = set()

    def see(
        self, location: str, results: list[Stored], others_in_flight: int, has_more: bool
    ) -> None:
        """Failures come back sooner than successes, so what is in flight counts as good."""
        is_models_fault = all(result.code == RequestError.code for result in results)
        self._streak = self._streak + 1 if is_models_fault else 0
        if not all(result.code for result in results):
            self._successes += 1
        elif location not in self._failed:
            self._failed.add(location)
            error = from_json(results[0].line)["error"]
            self._causes[error["code"]] += 1
            self._examples[error["code"]] = error["message"]
        tried = len(self._failed) + self._successes + others_in_flight
        if has_more:  # else the run is at its end, and its output is worth more
            check_failures(self._causes, self._examples, tried, "videos", self._max_share)
            # A model that breaks late would be outweighed by all that went well before.
            if self._streak >= _ENOUGH_FAILURES:
                raise JobError(
                    f"stopped, since the model failed on {self._streak} videos in a row "
                    f"({self._examples[RequestError.code]}); mend that and add --retry-failed"
                )
