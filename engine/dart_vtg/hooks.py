"""Where a caller's own code plugs in."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.errors import GroundingError
from dart_vtg.models.presets import Setup
from dart_vtg.models.prompts import Prompts
from dart_vtg.results import Route


class Candidates(NamedTuple):
    """A query's window of M frames, with what the DPP made of it."""

    query: str
    features: NDArray[np.float32]  # (M, D), unit rows
    times_seconds: NDArray[np.float64]  # (M,)
    similarity: NDArray[np.float64]  # (M,) cosines with the query
    relevance: NDArray[np.float32]  # (M,)
    keyframes: list[int]  # in order of selection
    spectral_entropy: float


# Returns indices into the window, the most important first.
Selector: TypeAlias = Callable[[Candidates], Sequence[int]]
Router: TypeAlias = Callable[[Candidates], Route | str]


class Observer:
    """Override what you want to hear of. Called on the engine's event loop, so return quickly."""

    def loading(self, setup: Setup) -> None:
        """These models start to load. Called again when a query first needs the language model."""

    def loaded(self) -> None:
        """They are ready."""

    def found_features(self, video: str, origin: Literal["memory", "disk", "scan"]) -> None:
        """A video's features came from here. Queries that shared a load or scan count once."""

    def embedding(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        """More of a video has been embedded. Not called for a video that is in the cache."""

    def transcribing(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        """More of a video's sound has been through Whisper."""

    def indexing(self, done: int, total: int) -> None:
        """A search has dealt with another of its folder's new and changed files."""

    def skipped(self, video: str, error: GroundingError) -> None:
        """A search goes on without this file."""
        logging.getLogger(__package__).warning("skipped: %s", error)

    def left_out(self, paths: list[str], summary: str) -> None:
        """These paths under a searched folder are hidden or hold no video, which is no fault."""
        logging.getLogger(__package__).warning("left out: %s", summary)


@dataclass
class Hooks:
    selector: Selector | None
    router: Router | None
    prompts: Prompts | None
    observer: Observer
    is_loading: bool = False

    @contextmanager
    def loading(self, setup: Setup) -> Iterator[None]:
        """Tells the observer once, however many models load inside it."""
        if self.is_loading:
            yield
            return
        self.observer.loading(setup)
        self.is_loading = True
        try:
            yield
        finally:
            self.is_loading = False
        self.observer.loaded()
