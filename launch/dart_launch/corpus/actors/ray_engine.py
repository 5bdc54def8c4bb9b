"""An engine whose worker is a Ray actor."""

import asyncio
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from dart_launch.corpus.actors.engine_actor import EngineActor
from dart_launch.corpus.actors.logs import ActorLog
from dart_launch.corpus.engine import Engine, unexpected
from dart_launch.corpus.placement import RESERVED_CPUS, Placement
from dart_vtg import AsyncGrounder, EngineError, GroundingError, Settings
from dart_vtg.models.presets import Setup

# Long enough for an autoscaler to bring a node.
_PLACEMENT_SECONDS = 900


class RayEngine(Engine):
    def __init__(
        self,
        settings: Settings,
        grounder: Callable[..., AsyncGrounder],
        placement: Placement,
        environment: dict[str, str],
    ) -> None:
        super().__init__(settings, grounder)
        self._placement, self._environment = placement, environment
        self._actor_class = ray.remote(EngineActor).options(
            num_cpus=RESERVED_CPUS, num_gpus=placement.gpus_per_engine, scheduling_strategy="SPREAD"
        )
        self._log: ActorLog | None = None

    async def describe(self) -> Setup:
        self._worker = self._worker or self._new_worker()
        try:
            async with asyncio.timeout(_PLACEMENT_SECONDS):
                self._log = await self._call("log")
                return await super().describe()
        except TimeoutError:
            raise EngineError(
                f"Ray found no room for an engine in {_PLACEMENT_SECONDS} s; see `ray status`"
            ) from None

    def explained(self, error: EngineError) -> EngineError:
        if not self._log:
            return error
        return EngineError(self._log.explain(str(error), self.settings.cache_folder / "logs"))

    async def stop(self) -> None:
        """Gently first, so that vLLM's processes give their GPU back."""
        if actor := self._worker:
            self._log = None
            try:
                await super().stop()
            finally:
                ray.kill(actor)

    def _new_worker(self) -> Any:
        arguments = self.settings, self._placement, self._environment, self._grounder
        return self._actor_class.remote(*arguments)

    async def _call(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._worker, method).remote(*arguments)
        except RayTaskError as error:
            if isinstance(error.cause, GroundingError):
                raise error.cause from None
            raise unexpected(error.cause) from error
        except RayError as error:
            reason = str(error).strip().rpartition("\n")[2]  # Ray ends with the cause
            raise EngineError(f"the engine's actor was lost: {reason[:300]}") from error
