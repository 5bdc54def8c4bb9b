"""The engine for code that is not asynchronous, notebooks included."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import update_wrapper
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from dart_vtg.errors import EngineError
from dart_vtg.grounder import AsyncGrounder
from dart_vtg.runtime.stage_clock import Stage
from dart_vtg.settings import Settings

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def _blocking(
    method: Callable[Concatenate[AsyncGrounder, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Grounder", Arguments], Result]:
    """The same call, with its signature and docstring, waited for."""

    def call(self: "Grounder", /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        # Read here: an iterator may be slow, or tied to its own thread.
        ready: Any = [list(one) if isinstance(one, Iterator) else one for one in arguments]
        return self._run(method(self._engine, *ready, **named))

    update_wrapper(call, method)
    return call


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

    describe = _blocking(AsyncGrounder.describe)
    start = _blocking(AsyncGrounder.start)
    ground = _blocking(AsyncGrounder.ground)
    ground_many = _blocking(AsyncGrounder.ground_many)
    embed = _blocking(AsyncGrounder.embed)
    transcribe = _blocking(AsyncGrounder.transcribe)
    index = _blocking(AsyncGrounder.index)
    search = _blocking(AsyncGrounder.search)
    illustrate = _blocking(AsyncGrounder.illustrate)

    def close(self) -> None:
        """Ends the calls in progress, the decoders and the back end."""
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
