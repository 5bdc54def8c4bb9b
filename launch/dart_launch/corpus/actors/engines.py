"""The driver's handle on an engine actor, which it can replace."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from dart_launch.corpus.actors.engine_actor import EngineActor
from dart_launch.corpus.actors.logs import ActorLog
from dart_launch.corpus.ledger import Stored
from dart_launch.corpus.placement import RESERVED_CPUS, Placement
from dart_launch.corpus.worklist import Task
from dart_vtg import AsyncGrounder, EngineError, GroundingError, Settings
from dart_vtg.errors import first_line
from dart_vtg.models.presets import Setup

# Long enough for an autoscaler to bring a node.
_PLACEMENT_SECONDS = 900
_ANSWER_SECONDS = 20


class Engine:
    """Raises EngineError when the actor is lost or cannot go on."""

    def __init__(
        self,
        settings: Settings,
        placement: Placement,
        environment: dict[str, str],
        grounder: Callable[..., AsyncGrounder],
    ) -> None:
        self._arguments = (settings, placement, environment, grounder)
        self._actor_class = ray.remote(EngineActor).options(
            num_cpus=RESERVED_CPUS, num_gpus=placement.gpus_per_engine, scheduling_strategy="SPREAD"
        )
        self._actor: Any = None
        self._log: ActorLog | None = None
        self._steps = 0
        self._earlier_seconds: Counter[str] = Counter()
        self._seconds: Counter[str] = Counter()

    @property
    def stage_seconds(self) -> Counter[str]:
        return self._earlier_seconds + self._seconds

    async def describe(self) -> Setup:
        self._actor = self._actor or self._actor_class.remote(*self._arguments)
        try:
            async with asyncio.timeout(_PLACEMENT_SECONDS):
                self._log = await _result(self._actor.log.remote())
                return await _result(self._actor.describe.remote())
        except TimeoutError:
            raise EngineError(
                f"Ray found no room for an engine in {_PLACEMENT_SECONDS} s; see `ray status`"
            ) from None

    async def start(self) -> None:
        await _result(self._actor.start.remote())

    async def ground(self, task: Task) -> list[Stored]:
        results, seconds = await _result(self._actor.ground.remote(task))
        self._seconds = Counter(seconds)
        return results

    async def check_progress(self, since_seconds: float) -> None:
        """For when no task has come back for that long, which a long video may explain."""
        try:
            steps = await asyncio.wait_for(_result(self._actor.steps.remote()), _ANSWER_SECONDS)
        except TimeoutError:
            steps = self._steps
        if steps == self._steps:
            raise EngineError(f"the engine made no progress for {since_seconds:g} s")
        self._steps = steps

    def explained(self, error: EngineError) -> EngineError:
        """The same failure, with what the present actor's log says of it."""
        if not self._log:
            return error
        return EngineError(self._log.explain(str(error), self._arguments[0].cache_folder / "logs"))

    def pin(self, settings: Settings) -> None:
        """For any actor that replaces the present one."""
        self._arguments = (settings, *self._arguments[1:])

    async def stop(self) -> None:
        """Gently first, so that vLLM's processes give their GPU back."""
        if actor := self._actor:
            self._actor, self._log, self._steps = None, None, 0
            self._earlier_seconds, self._seconds = self.stage_seconds, Counter()
            try:
                with suppress(GroundingError, TimeoutError):
                    await asyncio.wait_for(_result(actor.close.remote()), _ANSWER_SECONDS)
            finally:
                ray.kill(actor)


async def _result(call: Any) -> Any:
    try:
        return await call
    except RayTaskError as error:
        if isinstance(error.cause, GroundingError):
            raise error.cause from None
        cause = error.cause
        raise EngineError(
            f"the engine failed: {type(cause).__name__}: {first_line(cause)}"
        ) from error
    except RayError as error:
        reason = str(error).strip().rpartition("\n")[2]  # Ray ends with the cause
        raise EngineError(f"the engine's actor was lost: {reason[:300]}") from error
