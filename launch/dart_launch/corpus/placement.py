"""How many actors a cluster gets, from its hardware."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dart_vtg.errors import SettingsError
from dart_vtg.settings import Settings

# A decode actor runs two processes of two threads.
PROCESSES_PER_DECODE_ACTOR = 2
_CPUS_PER_DECODE_ACTOR = 4
_MAX_DECODE_ACTORS = 8
_THREADS_BESIDE_A_GPU = 4
# A token reservation: whole CPUs would deadlock two pools on two cores, or after a node is lost.
RESERVED_CPUS = 0.01


@dataclass(frozen=True)
class Placement:
    nodes: int
    engines: int
    gpus_per_engine: int
    threads_per_engine: int
    decode_actors_per_engine: int

    def __str__(self) -> str:
        gpus, threads = self.gpus_per_engine, self.threads_per_engine
        hardware = counted(gpus, "GPU") if gpus else counted(threads, "CPU thread")
        return (
            f"{counted(self.engines, 'engine')} on {counted(self.nodes, 'node')}, each with "
            f"{hardware} and {counted(self.decode_actors_per_engine, 'decode actor')}"
        )


def place(
    nodes: Sequence[Mapping[str, float]],
    settings: Settings,
    engines: int | None = None,
    decode_actors: int | None = None,
) -> Placement:
    """`nodes` are the Ray resources of each node."""
    cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cpus:
        raise SettingsError("the Ray cluster has no node with a CPU; start its workers first")
    gpus = [int(node.get("GPU", 0)) for node in nodes] if settings.device != "cpu" else []
    group = settings.tensor_parallel if any(gpus) or settings.device == "cuda" else 0
    if group:
        most = sum(count // group for count in gpus)
        if (engines or 1) > most:
            raise SettingsError(
                f"the Ray cluster has GPUs for {counted(most, 'engine')} of "
                f"{counted(group, 'GPU')} on one node; lower --engines or --tensor-parallel"
            )
        engines, threads = engines or most, min(_THREADS_BESIDE_A_GPU, min(cpus))
    else:
        engines = engines or len(cpus)
        threads = max(min(min(cpus), sum(cpus) // engines), 1)
    fair_share = sum(cpus) // engines // _CPUS_PER_DECODE_ACTOR
    decode_actors = decode_actors or min(max(fair_share, 1), _MAX_DECODE_ACTORS if group else 2)
    return Placement(len(cpus), engines, group, threads, decode_actors)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
