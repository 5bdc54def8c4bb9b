"""How a bulk job is run. None of this changes a row's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dart_vtg import AsyncGrounder
from dart_vtg.errors import SettingsError
from dart_vtg.settings import flag


@dataclass(frozen=True)
class JobOptions:
    videos: str | None = None  # where relative paths start; default: the manifest's folder
    queries: Sequence[str] = ()  # asked of every video, when the manifest is a folder
    limit: int | None = None
    retry_failed: bool = False
    # What to do with rows that another version of the method did: "keep" or "redo".
    old_results: str | None = None
    dry_run: bool = False
    ray_address: str | None = None
    engines: int | None = None
    decode_actors: int | None = None  # for each engine
    max_failure_share: float = 0.9
    engine_stall_seconds: int = 1800
    # Called in each engine actor with the settings and `decoders=`.
    grounder: Callable[..., AsyncGrounder] = AsyncGrounder

    def __post_init__(self) -> None:
        for name in ("limit", "engines", "decode_actors", "engine_stall_seconds"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise SettingsError(f"{flag(name)} cannot be {value}: it should be at least 1")
        if self.old_results not in (None, "keep", "redo"):
            raise SettingsError(f"--old-results cannot be {self.old_results!r}: give keep or redo")
        if isinstance(self.queries, str):
            raise SettingsError("queries should be a list of sentences, not one")
        if not 0 <= self.max_failure_share <= 1:
            raise SettingsError(
                f"--max-failure-share cannot be {self.max_failure_share}: it should be from 0 to 1"
            )
