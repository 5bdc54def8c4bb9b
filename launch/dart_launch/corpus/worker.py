"""What does a job's tasks, in a Ray actor or in the job's own process."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain

from pydantic_core import to_json

from dart_launch.corpus.ledger import Stored
from dart_launch.corpus.row_images import RowImages
from dart_launch.corpus.worklist import Entry, Task
from dart_vtg import AsyncGrounder, Grounding, Settings
from dart_vtg.errors import ROW_ERRORS
from dart_vtg.models.presets import Setup
from dart_vtg.runtime.concurrency import map_all
from dart_vtg.runtime.stage_clock import Stage
from dart_vtg.video.messages import Decoders


class Worker:
    def __init__(
        self, settings: Settings, grounder: Callable[..., AsyncGrounder], decoders: Decoders
    ) -> None:
        # Or a row's result would depend on its node's cache, and on which rows came before it.
        settings = settings.changed(reuse_transcripts=False)
        self._make_grounder = partial(grounder, settings, decoders=decoders)
        self._images = RowImages()

    @cached_property
    def _grounder(self) -> AsyncGrounder:
        """Not made in `__init__`, whose errors Ray reports only as a dead actor."""
        return self._make_grounder()

    async def describe(self) -> Setup:
        return await self._grounder.describe()

    async def start(self) -> None:
        await self._grounder.start()

    async def ground(self, task: Task) -> tuple[list[Stored], dict[Stage, float]]:
        """The results, and this engine's time in each stage so far."""
        alike = defaultdict(list)
        for entry in task.entries:
            alike[entry.image, *entry.options.items()].append(entry)

        async def ground(entries: list[Entry]) -> list[Stored]:
            return list(map(stored, entries, await self._ground_alike(task.location, entries)))

        groups = await map_all(list(alike.values()), ground)
        return list(chain.from_iterable(groups)), self._grounder.stage_seconds

    async def steps(self) -> int:
        return self._grounder.steps_done

    async def close(self) -> None:
        await self._grounder.aclose()

    async def _ground_alike(self, video: str, entries: list[Entry]) -> list[Grounding]:
        """They share their options and any image."""
        pairs, first = [(video, entry.query) for entry in entries], entries[0]
        if not first.image:
            return await self._grounder.ground_many(pairs, **first.options)
        try:
            async with self._images.opened(first.image) as image:
                return await self._grounder.ground_many(pairs, image=image, **first.options)
        except ROW_ERRORS as error:
            return [Grounding.failed(entry.id, video, entry.query, error) for entry in entries]


def stored(entry: Entry, result: Grounding) -> Stored:
    line = to_json(dict(result, id=entry.id, key=entry.key))
    return Stored(entry.key, result.error.code if result.error else None, line)
