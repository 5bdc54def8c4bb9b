"""The engine that a command, a Ray actor or a server holds."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from dart_vtg.answering import Answerer
from dart_vtg.display.illustration import Illustration
from dart_vtg.errors import (
    ROW_ERRORS,
    DecoderError,
    EngineError,
    GroundingError,
    SettingsError,
    SoundOnlyError,
    VideoError,
)
from dart_vtg.hooks import Hooks, Observer, Router, Selector
from dart_vtg.library.listing import Listing
from dart_vtg.library.searching import Searcher
from dart_vtg.methods import MethodName
from dart_vtg.models.presets import Setup
from dart_vtg.models.prompts import Prompts
from dart_vtg.moments.speech.routing import Senses, senses_of
from dart_vtg.moments.speech.wording import request_of
from dart_vtg.query import Asked, Query, QueryReader, VideoFile, VideoPath, check_length
from dart_vtg.query_image import ImageInput, read_image
from dart_vtg.results import Grounding, Speech
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.concurrency import for_each
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.runtime.stage_clock import Stage
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Decoders, Source, Video, locate
from dart_vtg.video.pool import DecoderPool

if TYPE_CHECKING:
    from dart_vtg.evidence.cache import EmbeddingCache
    from dart_vtg.judges.language_model import LanguageModelJudge
    from dart_vtg.library.folder import IndexedFolder
    from dart_vtg.library.index import Facts, Indexed
    from dart_vtg.models.loading import Loader
    from dart_vtg.pipeline import Pipeline

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Folder: TypeAlias = str | os.PathLike[str]

# In flight at once in `ground_many`.
_QUERIES_PER_VIDEO = 128


class AsyncGrounder:
    """Finds when a sentence happens in a video. Concurrent calls share work and batches.

    Models load on entering it, or at the first good query.

    Args:
        settings: Ready-made settings. By default they are read from `DART_VTG_*` variables.
        selector: Chooses keyframes, in place of the DPP.
        router: Chooses the fast or the slow path, in place of the entropy threshold.
        prompts: Other wordings for the language model.
        observer: Hears of loading, progress and skipped files.
        decoders: Decodes video, in place of subprocesses on this machine.
        options: Fields of `Settings`, which override it, and `config`, a TOML file of them.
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
        self._hooks = Hooks(selector, router, prompts, observer or Observer())
        self._decoders = decoders or DecoderPool(
            self.settings.decoder_count, self.settings.decoder_stall_seconds
        )
        self._compute = Compute()
        self._chosen = Lazy(lambda: self._compute.run(self._choose))
        self._pipeline = Lazy(self._load)
        self._answerer = Answerer(
            self.settings,
            self._compute,
            self._decoders,
            self._hooks.observer,
            self._source,
            self._look,
        )
        self._searcher = Searcher(self._answerer)
        self._calls: set[asyncio.Task[Any]] = set()
        self._folders: dict[Path, IndexedFolder] = {}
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
    def is_loading(self) -> bool:
        """Whether a model is being downloaded or loaded."""
        return self._hooks.is_loading

    @property
    def steps_done(self) -> int:
        """Rises for as long as any stage gets anywhere."""
        return self._compute.clock.steps

    async def describe(self) -> Setup:
        """The models, their revisions, the back end and the device, without loading any."""
        _, judge = await self._until_closed(self._chosen.get())
        return await self._until_closed(judge.describe(self.settings))

    async def start(self) -> None:
        """Loads the picture's models now. Those for speech load when a query needs them."""
        if self.settings.evidence != "speech":
            await self._until_closed(self._pipeline.get())

    async def ground(
        self,
        /,
        video: VideoPath,
        query: Asked = "",
        *,
        image: ImageInput | None = None,
        top_k: int | None = None,
        method: MethodName | None = None,
        **options: Any,
    ) -> Grounding:
        """Says when `query` happens in `video`.

        Args:
            video: A video file's path.
            query: A sentence that describes the event, or a PIL image that it looks like.
            image: A PIL image, a picture's path or its bytes. Beside a sentence, both must match.
            top_k: The most moments to return.
            method: `refined`, `paper` or `similarity`.
            options: Other `Settings` for this call alone, of those that need no other models.
                `every` returns all occurrences and only those. `min_score` is the least score
                that counts as found. `from_seconds` and `to_seconds` limit where to look.
                `evidence` is `picture`, `speech`, `both`, or `auto`, which goes by the wording.

        Raises:
            GroundingError: The video or the query cannot be used. The message says why.
        """
        settings = self.settings.for_call(top_k=top_k, method=method, **options)

        async def ground() -> Grounding:
            reader = QueryReader(settings, image)
            return await self._answerer.answer(await reader.read("1", VideoFile.of(video), query))

        return await self._until_closed(ground())

    async def ground_many(
        self,
        /,
        pairs: Iterable[tuple[VideoPath, Asked]],
        *,
        image: ImageInput | None = None,
        top_k: int | None = None,
        method: MethodName | None = None,
        on_result: Callable[[Grounding], None] | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each (video, query), in order. A bad pair gets a result with an `error`.

        Args:
            pairs: Each video is read once, however many queries it has.
            image: Goes with every pair's sentence, which may then be empty.
            top_k, method, options: As for `ground`.
            on_result: Called with each result as soon as it is ready.
        """
        settings = self.settings.for_call(top_k=top_k, method=method, **options)
        reader, by_video = QueryReader(settings, image), defaultdict(list)
        for number, (video, asked) in enumerate(pairs, 1):
            by_video[VideoFile.of(video)].append((str(number), asked))
        results: list[Grounding] = []

        def keep(result: Grounding) -> None:
            results.append(result)
            if on_result:
                on_result(result)

        await self._until_closed(
            for_each(
                by_video,
                settings.videos_in_flight,
                lambda video: self._answer_all(video, by_video[video], reader, keep),
            )
        )
        return sorted(results, key=lambda result: int(result.id))

    async def embed(self, video: VideoPath) -> None:
        """Puts the features of `video`, a file's path, in the cache for later queries.

        If the grounder's `evidence` is `speech` or `both`, its transcript goes there.
        """

        async def embed() -> None:
            if self.settings.evidence in {"speech", "both"}:
                await self._answerer.prepare(VideoFile.of(video))
            if self.settings.evidence != "speech":
                known = await self._identify(VideoFile.of(video))
                await (await self._pipeline.get()).evidence.index(known)

        await self._until_closed(embed())

    async def transcribe(self, /, video: VideoPath, **options: Any) -> Speech:
        """What is said in a video or sound file: its subtitles, or else what Whisper hears.

        Args:
            options: `from_seconds` and `to_seconds` limit it to a part.
        """
        settings = self.settings.for_call(**options)
        return await self._until_closed(self._answerer.speech(VideoFile.of(video), settings))

    async def index(self, *folders: Folder | Listing) -> int:
        """Embeds and indexes the new and changed videos under `folders`, ready for `search`.

        Returns how many videos their indexes hold. The observer hears of each skipped file.
        """

        async def update(folder: Folder | Listing) -> int:
            listing, evidence, counts = await _listed(folder), self.settings.evidence, []
            if evidence != "speech" or listing is folder:  # a server's is asked for both
                _, indexed = await self._open(listing)
                counts.append(await indexed.update(listing, self.settings))
            if evidence != "picture":
                counts.append(await self._searcher.index(listing))
            return max(counts)

        return sum([await self._until_closed(update(folder)) for folder in folders])

    async def indexed(self, listing: Listing) -> "dict[str, Indexed]":
        """Those of the listed files for which the index is up to date."""
        _, folder = await self._until_closed(self._open(listing))
        return await folder.up_to_date(listing)

    async def search(
        self,
        /,
        folder: Folder | Listing,
        query: Asked = "",
        *,
        image: ImageInput | None = None,
        top_k: int | None = None,
        method: MethodName | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each of the best videos under `folder`, best first.

        Args:
            folder: Searched with its subfolders, after indexing what is new in it. Of a `Listing`,
                only what is already indexed is searched, and keyframes are chosen only for a judge.
            top_k: The most moments to return in all; 10 by default.
            query, image, method, options: As for `ground`.
        """
        settings = self.settings.for_call(top_k=top_k, method=method, **options)
        reader = QueryReader(settings.with_many_moments(), image)
        asked = await reader.read("", VideoFile("", ""), query)
        asked = asked._replace(wants_keyframes=not isinstance(folder, Listing))
        if settings.from_seconds or settings.to_seconds:
            raise SettingsError("--from and --to are times in one video; use ground or batch")

        async def search() -> list[Grounding]:
            listing = await _listed(folder)

            async def look() -> list[Grounding]:
                _, indexed = await self._open(listing)
                if listing is not folder:
                    await indexed.update(listing, settings)
                return await indexed.search(listing, asked)

            if senses_of(asked) is Senses.BOTH:
                await self._open(listing)  # for the features that its index holds
            return await self._searcher.search(listing, asked, look, waits=listing is not folder)

        return await self._until_closed(search())

    async def illustrate(
        self,
        /,
        video: VideoPath,
        result: Grounding,
        *,
        image: ImageInput | None = None,
        **options: Any,
    ) -> Illustration:
        """The curve that a result was read from, the model's votes included, and thumbnails.

        Args:
            video: The file that was grounded.
            result: What `ground` or `search` gave for it.
            image, options: Those of that call, needed only for a result that is not recent.
        """
        settings = self.settings.for_call(**options)
        text = "" if result.query == result.image else result.query

        async def draw() -> Illustration:
            picture = None if image is None else await read_image(image)
            query = Query(result.id, VideoFile.of(video), text, settings, picture)
            if heard := await self._answerer.illustrate(query, result):
                return heard
            known, pipeline = await self._part(query), await self._pipeline.get()
            track = await pipeline.evidence.index(known, self._index_caches)
            return await pipeline.illustrate(known, track, query, result)

        return await self._until_closed(draw())

    async def check_health(self) -> None:
        """Raises `EngineError` if the language model's engine has died or cannot be reached."""
        if chosen := self._chosen.if_ready:
            await chosen[1].check_health()

    async def aclose(self) -> None:
        """Ends the calls in progress, the decoders and the back end."""
        if self._is_closed:
            return
        self._is_closed = True
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._searcher.aclose()
        await self._answerer.aclose()
        await self._decoders.aclose()
        await self._pipeline.release()
        if chosen := await self._chosen.release():
            await chosen[1].aclose()
        self._compute.close()
        self._folders.clear()

    async def _answer_all(
        self,
        video: VideoFile,
        queries: list[tuple[str, Asked]],
        reader: QueryReader,
        keep: Callable[[Grounding], None],
    ) -> None:
        """A video's queries go together. Once it has failed, it is not tried again for the rest."""
        video_error: GroundingError | None = None

        async def answer(numbered: tuple[str, Asked]) -> None:
            nonlocal video_error
            number, asked = numbered
            try:
                if video_error:
                    raise video_error.with_traceback(None)
                keep(await self._answerer.answer(await reader.read(number, video, asked)))
            except ROW_ERRORS as error:
                if (
                    isinstance(error, DecoderError | VideoError)
                    and type(error) is not SoundOnlyError
                ):
                    video_error = error
                keep(reader.failed(number, video, asked, error))

        def is_spoken(asked: Asked) -> bool:
            most = self.settings.max_query_characters
            return isinstance(asked, str) and request_of(asked[:most]).is_spoken

        # Those that may transcribe go first, so that the rest are answered as on a second run.
        for turn in (True, False):
            own, video_error = [one for one in queries if is_spoken(one[1]) == turn], None
            await for_each(own, _QUERIES_PER_VIDEO, answer)

    @property
    def _index_caches(self) -> "list[EmbeddingCache]":
        return [folder.index.features for folder in self._folders.values()]

    async def _look(self, query: Query) -> Grounding:
        video = await self._part(query)
        check_length(query, video.stated_seconds)
        pipeline = await self._pipeline.get()
        track = await pipeline.evidence.index(video, self._index_caches)
        return await pipeline.ground(video, track, query)

    async def _open(self, folder: Folder | Listing) -> "tuple[Listing, IndexedFolder]":
        listing = await _listed(folder)
        pipeline, (loader, _) = await self._pipeline.get(), await self._chosen.get()

        from dart_vtg.library.folder import IndexedFolder
        from dart_vtg.library.index import Index, index_home

        home, observer = index_home(listing, self.settings, loader.setup), self._hooks.observer
        if home not in self._folders or not home.exists():
            self._folders[home] = IndexedFolder(Index(home), pipeline, self._identify, observer)
        return listing, self._folders[home]

    async def _part(self, query: Query) -> Video:
        """The query's video, limited to its time range."""
        video, (start, end) = await self._identify(query.video), query.settings.time_range
        source = replace(video.source, from_seconds=start, to_seconds=end)
        if not query.settings.frame_change:  # this call's method wants every frame
            source = replace(source, min_change=0.0, is_sparse=False)
        return video._replace(source=source)

    async def _identify(self, video: VideoFile, facts: "Facts | None" = None) -> Video:
        source = self._source(video)
        if facts:
            return Video(source, **facts)._replace(picture_size=tuple(facts["picture_size"]))
        return await self._decoders.identify(source)

    def _source(self, video: VideoFile) -> Source:
        if not video.path:
            raise VideoError(f"the video must be a path, not {video.name}")
        settings = self.settings
        return Source(
            locate(video.path),
            video.name,
            settings.decoder,
            settings.sample_fps,
            settings.max_video_seconds,
            settings.max_frame_side,
            settings.frame_change,
            is_sparse=settings.is_sparse,
        )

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

    def _make_loader(self) -> "Loader":
        from dart_vtg.models.loading import Loader

        return Loader(self.settings)

    def _choose(self) -> "tuple[Loader, LanguageModelJudge]":
        """It may import torch or ask the Hub, which takes seconds, so it is off the event loop."""
        from dart_vtg.judges.language_model import LanguageModelJudge

        loader = self._make_loader()
        return loader, LanguageModelJudge(loader, self._compute, self._decoders, self._hooks)

    async def _load(self) -> "Pipeline":
        (loader, judge), settings, compute = await self._chosen.get(), self.settings, self._compute
        setup, observer = await judge.describe(settings), self._hooks.observer
        logger.info("%s", setup)
        with self._hooks.loading(setup):
            if setup.model:  # vLLM first: it sizes its cache by the memory that it finds free
                await judge.start()
            encoder = await compute.run(loader.load_encoder)

        from dart_vtg.evidence.cache import EmbeddingCache
        from dart_vtg.evidence.frames.matching import FrameEvidence
        from dart_vtg.evidence.images.matching import ImageEvidence
        from dart_vtg.judges.keyframes.planner import Planner
        from dart_vtg.pipeline import Pipeline

        cache = EmbeddingCache(settings.cache_folder, settings.cache_size)
        embeds_all = settings.embeds_all(encoder.device.is_gpu)
        evidence = FrameEvidence(encoder, cache, compute, self._decoders, observer, embeds_all)
        planner = Planner(encoder.device, compute, self._hooks)
        images = ImageEvidence(encoder, compute)
        return Pipeline(evidence, images, planner, judge, self._decoders, compute.clock)


async def _listed(folder: Folder | Listing) -> Listing:
    return folder if isinstance(folder, Listing) else await asyncio.to_thread(Listing.of, folder)
