"""Decoder processes on this machine."""

import asyncio
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, TypeAlias

from dart_vtg.errors import DecoderError, GroundingError, VideoChangedError
from dart_vtg.runtime.background import is_background
from dart_vtg.video.catalogue import Catalogue
from dart_vtg.video.messages import (
    Audio,
    FrameId,
    FrameSize,
    Pixels,
    Samples,
    ScanEnd,
    Sidecar,
    Source,
    Subtitles,
    Video,
)
from dart_vtg.video.slots import Slots
from dart_vtg.video.worker import HEADER, Signal, pack

_Call: TypeAlias = str | Callable[..., Any]  # a name is of a function in `reading`

# Plain subprocesses: multiprocessing would run the user's script again in each.
_COMMAND = (sys.executable, "-P", "-c", "from dart_vtg.video.worker import serve; serve()")
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # its idle threads spin on the models' cores
_START_SECONDS = 60
_SHORT_SECONDS, _SHORT_BYTES = 120, 32 * 2**20  # the size counts where no length is stated
_PATIENCE_SECONDS = 2  # a decoder that keeps its caller waiting longer makes way for another


class DecoderPool:
    """Starts processes as they are needed, and replaces any that hangs or crashes."""

    def __init__(self, size: int, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        # Separate allowances, so that short calls and short videos never wait for long scans.
        self._short_scan_slots = Slots(size)
        self._long_scan_slots = Slots(size)
        self._listening_slots = Slots(size)
        self._call_slots = Slots(size)
        self._background_slots = Slots(size)
        self._catalogue = Catalogue(lambda source: self._ask("identify", source))
        self._most_idle = 3 * size
        self._idle: list[Process] = []
        self._processes: set[Process] = set()

    async def identify(self, source: Source) -> Video:
        return await self._catalogue.look_up(source)

    async def check(self, source: Source) -> None:
        """Refuses what `identify` would, and reads only the file's start."""
        await self._ask("check", source)

    async def scan(self, video: Video, size: FrameSize) -> AsyncGenerator[Samples | ScanEnd, None]:
        seconds = video.stated_seconds
        is_short = seconds <= _SHORT_SECONDS if seconds else video.size_bytes <= _SHORT_BYTES
        slots = self._short_scan_slots if is_short else self._long_scan_slots
        async with aclosing(self._call(slots, "scan", video.source, size)) as messages:
            async for message in messages:
                yield message
        await self._check_unchanged(video)

    async def listen(self, video: Video, start_seconds: float) -> AsyncGenerator[Audio, None]:
        call = self._call(
            self._listening_slots, "listen", video.source, video.origin_seconds, start_seconds
        )
        async with aclosing(call) as messages:
            async for message in messages:
                await self._check_unchanged(video)  # the caller stores each part as it goes
                yield message

    async def subtitles(
        self, video: Video, sidecars: tuple[Sidecar, ...], language: str | None
    ) -> Subtitles:
        return await self._ask("subtitles", video.source, video.origin_seconds, sidecars, language)

    async def has_text_track(self, source: Source) -> bool:
        return await self._ask("has_text_track", source)

    async def frames_at(
        self, video: Video, frame_ids: list[FrameId], size: FrameSize
    ) -> list[Pixels]:
        return await self._ask("frames_at", video.source, frame_ids, size)

    async def run(self, function: Callable[..., Any], source: Source, *arguments: object) -> Any:
        """Calls a module's function in a decoder. Its last argument is its sign of progress."""
        return await self._ask(function, source, *arguments)

    async def aclose(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._end, list(self._processes)))

    async def _check_unchanged(self, video: Video) -> None:
        """Or new content would be cached under the old digest."""
        if (await self.identify(video.source)).digest != video.digest:
            raise VideoChangedError.of(video.source.name)

    async def _ask(self, name: _Call, source: Source, *arguments: object) -> Any:
        [reply] = [reply async for reply in self._call(self._call_slots, name, source, *arguments)]
        return reply

    async def _call(
        self, slots: Slots, name: _Call, source: Source, *arguments: object
    ) -> AsyncGenerator[Any, None]:
        async with (self._background_slots if is_background() else slots).held() as set_aside:
            process, is_reusable = await self._take(), False
            try:
                assert process.stdin
                process.stdin.write(pack((name, source, arguments)))
                while (reply := await self._next_reply(process, set_aside)) is not Signal.DONE:
                    if isinstance(reply, GroundingError):
                        is_reusable = True
                        raise reply
                    yield reply
                is_reusable = True
            except TimeoutError:
                raise DecoderError(
                    f"the decoder made no progress on {source.name} for {self._stall_seconds:g} s "
                    "and was ended; re-encode the file or raise --decoder-stall-seconds"
                ) from None
            except asyncio.IncompleteReadError:
                raise DecoderError(
                    f"the decoder crashed on {source.name} (status {await process.wait()}); "
                    "re-encode the file"
                ) from None
            finally:
                if is_reusable and len(self._idle) < self._most_idle:
                    self._idle.append(process)
                else:
                    await self._end(process)

    async def _next_reply(self, process: Process, set_aside: Callable[[], None]) -> object:
        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, set_aside)
        try:
            while (reply := await _receive(process, self._stall_seconds)) is Signal.PROGRESS:
                pass
            return reply
        finally:
            timer.cancel()

    async def _take(self) -> Process:
        while self._idle:
            process = self._idle.pop()
            if process.returncode is None:
                return process
            await self._end(process)
        process = await asyncio.create_subprocess_exec(
            *_COMMAND,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            limit=2**22,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._processes.add(process)
        try:
            await _receive(process, _START_SECONDS)
        except (TimeoutError, asyncio.IncompleteReadError):
            await self._end(process)
            raise DecoderError('no decoder process starts; check that "import av" works') from None
        return process

    async def _end(self, process: Process) -> None:
        self._processes.discard(process)
        with suppress(ProcessLookupError):
            process.kill()
        # `wait` returns only once the pipe is drained; a call may still be reading it.
        with suppress(RuntimeError):
            await process.communicate()


async def _receive(process: Process, timeout_seconds: float) -> object:
    assert process.stdout
    async with asyncio.timeout(timeout_seconds):
        [length] = HEADER.unpack(await process.stdout.readexactly(HEADER.size))
        return pickle.loads(await process.stdout.readexactly(length))
