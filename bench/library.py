"""A whole search over HTTP, of a large library of synthetic features.

    python -m bench.library --hours 1000 --minutes 10 --folder DIR

The server, its text encoder, its index and the grounding of the shortlist are the real ones. The
videos are stubs, and only those that some query shortlists have their features written. Building
takes minutes and some 5 GB; `--folder` keeps that for the next run.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from safetensors.numpy import load_file

from bench.server import serving
from bench.speed.workload import spread, timed
from dart_vtg import AsyncGrounder, Settings, VideoFile
from dart_vtg.evidence.cache import CacheEntry
from dart_vtg.evidence.frames import calibration
from dart_vtg.library.index import Indexed
from dart_vtg.library.listing import Listing
from dart_vtg.library.vectors import stretch_vectors
from dart_vtg.query import Query

SUBJECTS = ("a man", "a woman", "a child")
ACTIONS = ("opens a door", "rides a bicycle", "sits down on a sofa", "waves at the camera")
WARM_UP, FOLDERS, SHORTLIST = "a brick wall", 20, 10
# Queries of their own for each kind of search, so that none finds its text already embedded.
SEARCHES = {
    "all": ({}, [f"{subject} {action}" for subject in SUBJECTS for action in ACTIONS]),
    "one_folder_in_20": ({"folder": "footage/07"}, [f"someone {action}" for action in ACTIONS]),
    "19_folders_in_20": ({"name": "clip"}, [f"a person {action}" for action in ACTIONS]),
}
STRETCH_SECONDS, STRETCHES_PER_SHOT, SAMPLE_FPS = 2, 10, 3
EMBEDDED_FPS, REGIONS = 0.7, 9


class Footage:
    """Features vary by video, by shot and by moment, around the mean frames of real videos."""

    def __init__(self, seconds, dimensions):
        self.seconds, random = seconds, np.random.default_rng(0)
        scenes = load_file(next(calibration.FOLDER.glob("*.safetensors")))["scenes"]
        self._scenes = scenes[:, :dimensions].astype(np.float32)
        self._noise = random.standard_normal((2**14, dimensions), np.float32) / dimensions**0.5

    def stretches(self, number):
        random, count = np.random.default_rng(number), round(self.seconds / STRETCH_SECONDS)
        shots = -(-count // STRETCHES_PER_SHOT)
        own = random.choice(self._scenes) + 0.3 * random.choice(self._noise)
        own = (
            own + 0.3 * random.choice(self._scenes, shots) + 0.3 * random.choice(self._noise, shots)
        )
        own = own.repeat(STRETCHES_PER_SHOT, axis=0)[:count] + 0.2 * random.choice(
            self._noise, count
        )
        return own / np.linalg.norm(own, axis=1, keepdims=True)

    def entry(self, number):
        features = self.stretches(number).repeat(STRETCH_SECONDS * SAMPLE_FPS, axis=0)
        count, embedded = len(features), round(self.seconds * EMBEDDED_FPS)
        shape = embedded, REGIONS, features.shape[1]
        return CacheEntry(
            features,
            (np.arange(count) + 0.5) / SAMPLE_FPS,
            np.zeros((count, 2), np.int64),
            self.seconds,
            [],
            np.linspace(0, embedded - 1, count),
            np.random.default_rng(number).integers(-4, 5, shape, np.int8),
        )


async def build(root, settings, count, seconds):
    for number in range(count):
        kind = "clip" if number % FOLDERS else "tape"
        (path := root / f"{number % FOLDERS:02}" / f"{kind}-{number}.ts").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text("a stub")
    await asyncio.sleep(2.1)  # until their dates can be trusted
    listing = Listing.of(root)
    numbers = {path: int(Path(path).stem.split("-")[1]) for path in listing.versions}
    async with AsyncGrounder(settings) as grounder:
        pipeline, (_, folder) = await grounder._pipeline.get(), await grounder._open(listing)

        async def vector(text):
            return await pipeline.search_vector(Query("", VideoFile("", ""), text, settings))

        index, footage = folder.index, Footage(seconds, len(await vector(WARM_UP)))
        files, vectors, facts = {}, {}, {}
        index.load()
        for path, number in numbers.items():
            own = {"digest": f"{number:064x}", "size_bytes": 1, "stated_seconds": seconds}
            own |= {"picture_size": (1920, 1080), "origin_seconds": 0}
            key = pipeline.evidence.key(await grounder._identify(VideoFile(path, path), own))
            files[path], facts[key] = Indexed(listing.versions[path], key), own
            vectors[key] = stretch_vectors(footage.stretches(number), 1 / STRETCH_SECONDS)
            if len(vectors) * seconds > 100_000 or len(files) == count:
                index.update(listing, files, vectors, facts)
                vectors = {}
        index.tidy()
        for filters, queries in [*SEARCHES.values(), ({}, [WARM_UP])]:
            start, part = (
                filters.get("folder", "").removeprefix("footage/"),
                filters.get("name", ""),
            )
            among = {path for path in numbers if path.startswith(start) and part in path}
            for query in queries:
                for path in index.shortlist(await vector(query), SHORTLIST + 2, among):
                    index.features.keep(files[path].key, footage.entry(numbers[path]))


def measure(folder, settings, hours, minutes):
    root, count = folder / "footage", round(hours * 60 / minutes)
    settings = settings.changed(cache_dir=folder / "cache")
    if not (folder / "built").exists():
        asyncio.run(build(root, settings, count, 60 * minutes))
        (folder / "built").touch()
    with (
        serving(settings, AsyncGrounder, folder, [root]) as (url, process),
        httpx.Client(base_url=url, timeout=600, transport=httpx.HTTPTransport(retries=8)) as http,
    ):

        def search(query, filters):
            body = {"query": query, "max_moments": SHORTLIST, **filters}
            before = sum(process.cpu_times()[:2])
            seconds, response = timed(http.post, "/v1/search", json=body)
            assert response.raise_for_status().json()["data"]
            return seconds, sum(process.cpu_times()[:2]) - before

        while http.get("/v1/status").json()["library"]["ready"] < count:
            time.sleep(0.5)
        time.sleep(min(count / 1000, 10))  # its first look at the subtitles
        report = {"hours": hours, "videos": count, "first_seconds": search(WARM_UP, {})[0]}
        for name, (filters, queries) in SEARCHES.items():
            seconds, cpu_seconds = zip(*(search(query, filters) for query in queries), strict=True)
            report[name] = {"seconds": spread(seconds), "cpu_seconds": spread(cpu_seconds)}
        assert not http.get("/v1/status").json()["library"]["skipped"]
        assert 'origin="scan"' not in http.get("/metrics").text, (
            "a shortlisted video had no features"
        )
        return report | {"server_megabytes": process.memory_info().rss // 10**6}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hours", type=float, default=1000)
    parser.add_argument("--minutes", type=float, default=10, help="each video's length")
    parser.add_argument("--folder", type=Path, help="keeps the library, for these two numbers")
    parser.add_argument("--config", help="a TOML file of engine options")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (
            given.folder or Path(scratch)
        ).absolute() / f"{given.hours:g}h-{given.minutes:g}min"
        report = measure(folder, Settings.load(given.config), given.hours, given.minutes)
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
