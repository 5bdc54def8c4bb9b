"""How many actors a cluster gets, from its hardware."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dart_vtg.errors import SettingsError
from dart_vtg.models.device import cpu_threads
from dart_vtg.settings import Settings

# A decode actor runs two processes of two threads.
PROCESSES_PER_DECODE_ACTOR = 2
_CPUS_PER_DECODE_ACTOR = 4
_MAX_DECODE_ACTORS = 8
_THREADS_BESIDE_A_GPU = 4
# An engine scores and ranks on one thread, which would hold up a larger encoder.
_CPUS_PER_ENGINE = 16
# Enough videos that the model has prompts while others are decoded and embedded.
_VIDEOS_PER_DECODE_ACTOR, _VIDEOS_PER_GPU = 8, 48
# A token reservation: whole CPUs would deadlock two pools on two cores, or after a node is lost.
RESERVED_CPUS = 0.01


@dataclass(frozen=True)
class Placement:
    nodes: int
    engines: int
    gpus_per_engine: int
    threads_per_engine: int
    decode_actors_per_engine: int
    videos_in_flight: int  # for each engine

    @property
    def is_on_ray(self) -> bool:
        return bool(self.decode_actors_per_engine)

    def __str__(self) -> str:
        if not self.is_on_ray:
            return "1 engine in this process, since the job is small"
        gpus, threads = self.gpus_per_engine, self.threads_per_engine
        hardware = counted(gpus, "GPU") if gpus else counted(threads, "CPU thread")
        return (
            f"{counted(self.engines, 'engine')} on {counted(self.nodes, 'node')}, each with "
            f"{hardware} and {counted(self.decode_actors_per_engine, 'decode actor')}"
        )


def place_here(settings: Settings) -> Placement:
    return Placement(1, 1, 0, cpu_threads(), 0, settings.videos_in_flight)


def place(
    nodes: Sequence[Mapping[str, float]],
    settings: Settings,
    engines: int | None = None,
    decode_actors: int | None = None,
    most_copies: int = 1,
    most_threads: int | None = None,
) -> Placement:
    """`nodes` are the Ray resources of each. The last two bound a node's engines and threads."""
    cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cpus:
        raise SettingsError("the Ray cluster has no node with a CPU; start its workers first")
    usable = [min(count, most_threads or count) for count in cpus]
    gpus = [int(node.get("GPU", 0)) for node in nodes] if settings.device != "cpu" else []
    group = settings.tensor_parallel if any(gpus) or settings.device == "cuda" else 0
    if group:
        most = sum(count // group for count in gpus)
        if (engines or 1) > most:
            raise SettingsError(
                f"the Ray cluster has GPUs for {counted(most, 'engine')} of "
                f"{counted(group, 'GPU')} on one node; lower --engines or --tensor-parallel"
            )
        engines, threads = engines or most, min(_THREADS_BESIDE_A_GPU, min(usable))
    else:
        # Ray spreads actors evenly, so the smallest node decides.
        copies = max(min(min(usable) // _CPUS_PER_ENGINE, most_copies), 1)
        engines = engines or copies * len(cpus)
        threads = max(min(usable) // math.ceil(engines / len(cpus)), 1)
    # Decoders share the engine's cores, and cannot crowd it out: they wait for it to take frames.
    fair_share = sum(cpus) // engines // _CPUS_PER_DECODE_ACTOR
    decode_actors = decode_actors or min(max(fair_share, 1), _MAX_DECODE_ACTORS)
    videos = max(_VIDEOS_PER_DECODE_ACTOR * decode_actors, _VIDEOS_PER_GPU * bool(group))
    return Placement(len(cpus), engines, group, threads, decode_actors, videos)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
