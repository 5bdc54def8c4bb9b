"""The Ray actor that holds one `AsyncGrounder`."""

import os
from collections.abc import Callable

from dart_launch.corpus.actors.decode_actor import RayDecoders
from dart_launch.corpus.actors.logs import ActorLog
from dart_launch.corpus.placement import Placement
from dart_launch.corpus.worker import Worker
from dart_vtg import AsyncGrounder, Settings


class EngineActor(Worker):
    def __init__(
        self,
        settings: Settings,
        placement: Placement,
        environment: dict[str, str],
        grounder: Callable[..., AsyncGrounder],
    ) -> None:
        # Ray sets one thread for an actor that reserves less than a CPU.
        os.environ.update(environment, OMP_NUM_THREADS=str(placement.threads_per_engine))
        decoders = RayDecoders(placement.decode_actors_per_engine, settings, environment)
        super().__init__(settings, grounder, decoders)

    async def log(self) -> ActorLog:
        return ActorLog.of_this_actor()
