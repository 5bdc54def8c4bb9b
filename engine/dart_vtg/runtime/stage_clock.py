"""How long each stage has been busy."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

Stage: TypeAlias = Literal["decode", "embed", "keyframes", "model"]


class StageClock:
    """Counts the time in which a stage had any work, so concurrent work counts once."""

    def __init__(self) -> None:
        self._seconds: dict[Stage, float] = dict.fromkeys(get_args(Stage), 0.0)
        self._active: Counter[Stage] = Counter()
        self.steps = 0  # pieces of work finished, in any stage
        self._since: dict[Stage, float] = {}

    @property
    def seconds(self) -> dict[Stage, float]:
        now = time.perf_counter()
        return {
            stage: seconds + (now - self._since[stage] if self._active[stage] else 0)
            for stage, seconds in self._seconds.items()
        }

    @contextmanager
    def busy(self, stage: Stage) -> Iterator[None]:
        if not self._active[stage]:
            self._since[stage] = time.perf_counter()
        self._active[stage] += 1
        try:
            yield
        finally:
            self.steps += 1
            self._active[stage] -= 1
            if not self._active[stage]:
                self._seconds[stage] += time.perf_counter() - self._since[stage]
