"""The engine that a command, a Ray actor or a server holds."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from dart_vtg.errors import (
    ROW_ERRORS,
    DecoderError,
    EngineError,
    GroundingError,
    VideoError,
)
from dart_vtg.hooks import Hooks, Observer, Router, Selector
from dart_vtg.judges.paths.prompts import Prompts
from dart_vtg.library.listing import Listing
from dart_vtg.models.presets import Setup
from dart_vtg.query import Question, VideoFile, VideoPath, check_paper_length, check_query
from dart_vtg.results import Grounding, Illustration
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.concurrency import for_each
from dart_vtg.runtime.stage_clock import Stage
from dart_vtg.settings import Method, Settings
from dart_vtg.video.messages import Decoders, Source, Video, locate
from dart_vtg.video.pool import DecoderPool

if TYPE_CHECKING:
    from dart_vtg.judges.backends.messages import Backend
    from dart_vtg.library.searcher import Searcher
    from dart_vtg.models.loading import Loader
    from dart_vtg.pipeline import Pipeline

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Folder: TypeAlias = str | os.PathLike[str]

# In flight at once in `ground_many`.
_QUERIES_PER_VIDEO = 128


class AsyncGrounder:
    """Finds when a sentence happens in a video. Concurrent calls share work and batches.

    `options` are the fields of `Settings`. Models load on entering it, or at the first good query.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        selector: Selector | None = None,
        router: Router | None = None,
        prompts: Prompts | None = None,
        observer: Observer | None = None,
        decoders: Decoders | None = None,
        **options: Any,
    ) -> None:
        self.settings = Settings.resolve(settings, **options)
        self._hooks = Hooks(selector, router, prompts or Prompts(), observer or Observer())
        self._decoders = decoders or DecoderPool(
            self.settings.decoder_count, self.settings.decoder_stall_seconds
        )
        self._compute = Compute()
        self._choosing: asyncio.Task[Loader] | None = None
        self._loading: asyncio.Task[Pipeline] | None = None
        self._backend: Backend | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._searchers: dict[Path, Searcher] = {}
        self._is_closed = False

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def stage_seconds(self) -> dict[Stage, float]:
        """How long each stage has been busy. Stages overlap."""
        return self._compute.clock.seconds

    @property
    def steps_done(self) -> int:
        """Rises for as long as any stage gets anywhere."""
        return self._compute.clock.steps

    async def describe(self) -> Setup:
        """The models, their revisions, the back end and the device, without loading any."""
        return (await self._until_closed(self._loader())).setup

    async def start(self) -> None:
        """Loads the models now."""
        await self._until_closed(self._pipeline())

    async def ground(
        self,
        video: VideoPath,
        query: str,
        *,
        top_k: int | None = None,
        method: Method | None = None,
        **options: Any,
    ) -> Grounding:
        """Raises a `GroundingError` where `ground_many` would record one."""
        settings = self.settings.for_call(top_k=top_k, method=method, **options)
        question = Question("1", VideoFile.of(video), query, settings)
        return await self._until_closed(self._answer(question))

    async def ground_many(
        self,
        pairs: Iterable[tuple[VideoPath, str]],
        *,
        top_k: int | None = None,
        method: Method | None = None,
        on_result: Callable[[Grounding], None] | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each (video, query), in order. A bad pair gets a result with an `error`.

        `on_result` hears of each as soon as it is ready. `options` apply to this call alone.
        """
        settings = self.settings.for_call(top_k=top_k, method=method, **options)
        questions = [
            Question(str(number), VideoFile.of(video), query, settings)
            for number, (video, query) in enumerate(pairs, 1)
        ]
        by_video = defaultdict(list)
        for question in questions:
            by_video[question.video].append(question)
        results: dict[str, Grounding] = {}

        def keep(result: Grounding) -> None:
            results[result.id] = result
            if on_result:
                on_result(result)

        await self._until_closed(
            for_each(
                by_video.values(),
                settings.videos_in_flight,
                lambda asked: self._answer_all(asked, keep),
            )
        )
        return [results[question.id] for question in questions]

    async def search(
        self,
        folder: Folder,
        query: str,
        *,
        top_k: int | None = None,
        method: Method | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each of the best videos under `folder`, best first.

        It first indexes what is new. The observer hears of each file that has to be skipped.
        """
        settings = self.settings.for_call(top_k=top_k, method=method, **options)
        return await self._until_closed(self._search(folder, query, settings.with_many_moments()))

    async def illustrate(
        self, video: VideoPath, result: Grounding, *, method: Method | None = None
    ) -> Illustration:
        """The curve and the thumbnails behind a result of this video."""

        async def draw() -> Illustration:
            settings = self.settings.changed(method=method)
            known = await self._identify(VideoFile.of(video), settings)
            shelves = [searcher.shelf for searcher in self._searchers.values()]
            return await (await self._pipeline()).illustrate(known, result, settings, shelves)

        return await self._until_closed(draw())

    async def check_health(self) -> None:
        """Raises `EngineError` if the language model's engine has died or cannot be reached."""
        if self._backend:
            await self._backend.check_health()

    async def aclose(self) -> None:
        """Ends the calls in progress, the decoders and the back end."""
        if self._is_closed:
            return
        self._is_closed = True
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._decoders.aclose()
        # A load cannot be interrupted, and may have started an engine.
        await asyncio.gather(*filter(None, [self._choosing, self._loading]), return_exceptions=True)
        if self._backend:
            await self._backend.aclose()
        self._compute.close()
        self._loading = self._backend = None
        self._searchers.clear()

    async def _answer_all(
        self, questions: list[Question], keep: Callable[[Grounding], None]
    ) -> None:
        """A video's queries go together. Once it has failed, it is not tried again for the rest."""
        video_error: GroundingError | None = None

        async def answer(question: Question) -> None:
            nonlocal video_error
            try:
                if video_error:
                    raise video_error.with_traceback(None)
                keep(await self._answer(question))
            except ROW_ERRORS as error:
                if isinstance(error, DecoderError | VideoError):
                    video_error = error
                keep(Grounding.failed(question.id, question.video.name, str(question.query), error))

        await for_each(questions, _QUERIES_PER_VIDEO, answer)

    async def _answer(self, question: Question) -> Grounding:
        check_query(question.query, self.settings)
        if not question.video.path:
            raise VideoError(f"the video must be a path, not {question.video.name}")
        video = await self._identify(question.video, question.settings)
        check_paper_length(question, video.stated_seconds)
        return await (await self._pipeline()).ground(video, question)

    async def _search(self, folder: Folder, query: str, settings: Settings) -> list[Grounding]:
        from dart_vtg.library.index import Index, index_home

        check_query(query, settings)
        listing = await asyncio.to_thread(Listing.of, folder)
        home = index_home(listing, self.settings, (await self._loader()).setup)
        pipeline = await self._pipeline()
        if home not in self._searchers or not home.exists():
            from dart_vtg.library.searcher import Searcher

            observer = self._hooks.observer
            self._searchers[home] = Searcher(Index(home), pipeline, self._identify, observer)
        return await self._searchers[home].search(listing, query, settings)

    async def _identify(self, video: VideoFile, settings: Settings | None = None) -> Video:
        settings = settings or self.settings
        source = Source(
            locate(video.path),
            video.name,
            settings.decoder,
            settings.sample_fps,
            settings.max_video_seconds,
            settings.max_frame_side,
            settings.frame_change,
        )
        return await self._decoders.identify(source)

    async def _until_closed(self, work: Coroutine[Any, Any, Item]) -> Item:
        if self._is_closed:
            work.close()
            raise EngineError("this grounder is closed; create a new one")
        call = asyncio.create_task(work)
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await call
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self._is_closed and caller and not caller.cancelling():
                raise EngineError("the grounder was closed before the query finished") from None
            raise

    async def _pipeline(self) -> "Pipeline":
        self._loading = _unless_failed(self._loading) or asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    async def _loader(self) -> "Loader":
        self._choosing = _unless_failed(self._choosing) or asyncio.create_task(
            self._compute.run(self._choose)
        )
        return await asyncio.shield(self._choosing)

    def _choose(self) -> "Loader":
        from dart_vtg.models.loading import (
            Loader,  # seconds of torch and transformers, off the event loop
        )

        return Loader(self.settings)

    async def _load(self) -> "Pipeline":
        loader = await self._loader()
        logger.info("%s", loader.setup)
        self._hooks.observer.loading(loader.setup)
        # vLLM first: it sizes its cache by the memory that it finds free.
        self._backend = self._backend or await self._compute.run(loader.load_backend, self._compute)
        encoder = await self._compute.run(loader.load_encoder)
        self._hooks.observer.loaded()

        from dart_vtg.pipeline import Models, Pipeline

        models = Models(encoder, self._backend, loader.model_weight)
        return Pipeline(self.settings, models, self._compute, self._decoders, self._hooks)


def _unless_failed(task: asyncio.Task[Item] | None) -> asyncio.Task[Item] | None:
    """So that a load that met a passing fault is tried again."""
    return None if task and task.done() and task.exception() else task
