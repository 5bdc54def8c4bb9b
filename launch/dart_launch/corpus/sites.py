"""Where a job's engines run: in this process if the job is small, and otherwise on Ray."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dart_launch.corpus import storage
from dart_launch.corpus.cluster import connected
from dart_launch.corpus.engine import Engine, LocalEngine
from dart_launch.corpus.options import JobOptions
from dart_launch.corpus.placement import Placement, place, place_here
from dart_launch.corpus.summary import Summary
from dart_launch.corpus.worklist import Worklist
from dart_vtg.models.device import cpu_threads
from dart_vtg.settings import Settings

# Past any of these a job lasts minutes, of which Ray's start is a small part.
_SMALL_ROWS, _SMALL_VIDEOS, _SMALL_BYTES = 5000, 200, 10**9


class Site(NamedTuple):
    place: Callable[[bool], Placement]  # given whether each engine loads a language model
    engine: Callable[[Settings, Placement], Engine]


@contextmanager
def site_for(
    worklist: Worklist, summary: Summary, settings: Settings, job: JobOptions
) -> Iterator[Site]:
    if not _asks_for_ray(job) and _is_small(worklist, summary):
        yield Site(lambda _: place_here(settings), lambda own, _: LocalEngine(own, job.grounder))
        return

    import ray  # takes as long as a small job

    from dart_launch.corpus.actors.ray_engine import RayEngine

    # On this machine's own Ray, OMP_NUM_THREADS and the CPU affinity still count.
    most_threads = None if job.ray_address or ray.is_initialized() else cpu_threads()
    with connected(job.ray_address) as environment:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]

        def place_on_nodes(loads_model: bool) -> Placement:
            # A second copy of a language model may not fit, and a video is not shared out.
            most_copies = 1 if loads_model else summary.videos
            return place(nodes, settings, job.engines, job.decode_actors, most_copies, most_threads)

        yield Site(
            place_on_nodes,
            lambda own, placement: RayEngine(own, job.grounder, placement, environment),
        )


def _asks_for_ray(job: JobOptions) -> bool:
    is_connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return bool(job.ray_address or job.engines or job.decode_actors or is_connected)


def _is_small(worklist: Worklist, summary: Summary) -> bool:
    """Remote videos are fetched by decode actors, and their size is not known here."""
    if summary.rows > _SMALL_ROWS or summary.videos > _SMALL_VIDEOS:
        return False
    size_bytes = 0
    for location in worklist.locations():
        if storage.is_remote(location):
            return False
        with suppress(OSError):  # its rows will say so
            size_bytes += Path(location).stat().st_size
    return size_bytes <= _SMALL_BYTES
