"""The engine for code that is not asynchronous, notebooks included."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from dart_vtg.errors import EngineError
from dart_vtg.grounder import AsyncGrounder, Folder
from dart_vtg.models.presets import Setup
from dart_vtg.query import VideoPath
from dart_vtg.results import Grounding, Illustration
from dart_vtg.runtime.stage_clock import Stage
from dart_vtg.settings import Method, Settings

Result = TypeVar("Result")


class Grounder:
    """`AsyncGrounder` on an event loop of its own. Takes the same arguments; thread-safe."""

    def __init__(self, settings: Settings | None = None, **options: Any) -> None:
        self._engine = AsyncGrounder(settings, **options)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dart-vtg", daemon=True)
        self._thread.start()
        self._lock, self._is_closed = threading.Lock(), False

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def settings(self) -> Settings:
        return self._engine.settings

    @property
    def stage_seconds(self) -> dict[Stage, float]:
        return self._engine.stage_seconds

    def describe(self) -> Setup:
        return self._run(self._engine.describe())

    def start(self) -> None:
        """Loads the models now."""
        self._run(self._engine.start())

    def ground(
        self,
        video: VideoPath,
        query: str,
        *,
        top_k: int | None = None,
        method: Method | None = None,
        **options: Any,
    ) -> Grounding:
        """Raises a `GroundingError` where `ground_many` would record one."""
        return self._run(self._engine.ground(video, query, top_k=top_k, method=method, **options))

    def ground_many(
        self,
        pairs: Iterable[tuple[VideoPath, str]],
        *,
        top_k: int | None = None,
        method: Method | None = None,
        on_result: Callable[[Grounding], None] | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each (video, query), in order. A bad pair gets a result with an `error`."""
        return self._run(
            self._engine.ground_many(
                list(pairs), top_k=top_k, method=method, on_result=on_result, **options
            )
        )

    def search(
        self,
        folder: Folder,
        query: str,
        *,
        top_k: int | None = None,
        method: Method | None = None,
        **options: Any,
    ) -> list[Grounding]:
        """A result for each of the best videos under `folder`, best first."""
        return self._run(self._engine.search(folder, query, top_k=top_k, method=method, **options))

    def illustrate(
        self, video: VideoPath, result: Grounding, *, method: Method | None = None
    ) -> Illustration:
        return self._run(self._engine.illustrate(video, result, method=method))

    def close(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            closing = self._submit(self._wind_down())
            self._is_closed = True
        closing.result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        atexit.unregister(self.close)

    async def _wind_down(self) -> None:
        await self._engine.aclose()
        await asyncio.sleep(0.01)  # the calls that it ended report their own error
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        with self._lock:
            future = self._submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the work stops too
            # Last, so that it runs before multiprocessing's handler, which waits for vLLM.
            atexit.unregister(self.close)
            atexit.register(self.close)

    def _submit(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        if self._is_closed:
            work.close()
            raise EngineError("this grounder is closed; create a new one")
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("a callback cannot call its own Grounder, which is waiting for it")
        return asyncio.run_coroutine_threadsafe(work, self._loop)
