"""The Batch API with the default models: its rows a second, and a request's wait while it runs.

    python -m bench.batches VIDEO...

Give a few videos of a minute or so. Every query is new to the server.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
from openai import OpenAI

from bench.server import percentiles, query, serving, show
from dart_vtg import AsyncGrounder, Settings

ROWS_PER_VIDEO, REQUESTS, PAUSE_SECONDS = 48, 12, 0.7


class Client:
    def __init__(self, url, process):
        self._http = httpx.Client(base_url=url, timeout=600)
        self._openai = OpenAI(base_url=f"{url}/v1", api_key="none")
        while process.status() != "zombie":
            with suppress(httpx.TransportError):
                if self._http.get("/health").is_success:
                    return
            time.sleep(0.1)
        raise SystemExit("the server did not start")

    def upload(self, content):
        return self._openai.files.create(file=("file", content), purpose="user_data").id

    def ground(self, video, count=1):
        body = {"file_id": video, "queries": [query() for _ in range(count)]}
        self._http.post("/v1/groundings", json=body).raise_for_status()

    def submit(self, videos, rows_per_video):
        bodies = [{"file_id": v, "queries": [query()]} for v in videos * rows_per_video]
        lines = (json.dumps({"custom_id": str(n), "body": body}) for n, body in enumerate(bodies))
        file = self.upload("\n".join(lines).encode())
        options = {"endpoint": "/v1/groundings", "completion_window": "24h"}
        return self._openai.batches.create(input_file_id=file, **options).id

    def wait_for(self, id, status):
        while (batch := self._openai.batches.retrieve(id)).status != status:
            time.sleep(0.1)
        return batch

    def run_batch(self, videos):
        counts = self.wait_for(self.submit(videos, ROWS_PER_VIDEO), "completed").request_counts
        assert counts.completed == counts.total

    def waits(self, video):
        """With a pause before each, so that a batch has the models when a request comes."""
        seconds = []
        for _ in range(REQUESTS):
            time.sleep(PAUSE_SECONDS)
            seconds.append(timed(self.ground, video))
        return percentiles(seconds)

    def waits_during(self, batch, video):
        self.wait_for(batch, "in_progress")
        waits = self.waits(video)
        self._openai.batches.cancel(batch)  # fails if it had ended
        self.wait_for(batch, "cancelled")
        return waits


def timed(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def measure(client, contents):
    videos = list(map(client.upload, contents))
    for video in videos:
        client.ground(video)
    rows = len(videos) * ROWS_PER_VIDEO
    ways = {
        "a batch": lambda: client.run_batch(videos),
        "a request for each video": lambda: [client.ground(v, ROWS_PER_VIDEO) for v in videos],
        "a request for each row": lambda: [client.ground(v) for v in videos * ROWS_PER_VIDEO],
    }
    for name, way in ways.items():
        show(name, {"rows": rows, "rows_per_second": round(rows / timed(way), 1)})
    show("a request, idle", client.waits(videos[0]))
    batch = client.submit(videos, 10_000 // len(videos))
    show("a request, while a batch answers", client.waits_during(batch, videos[0]))
    # Bytes after a video's end make it new to the cache.
    unseen = [client.upload(contents[n % len(contents)] + os.urandom(4)) for n in range(24)]
    show(
        "a request, while a batch embeds", client.waits_during(client.submit(unseen, 1), videos[0])
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    contents = [path.read_bytes() for path in parser.parse_args().videos]
    with tempfile.TemporaryDirectory() as name:
        settings = Settings.load(cache_dir=name)
        with serving(settings, AsyncGrounder, Path(name)) as server:
            measure(Client(*server), contents)


if __name__ == "__main__":
    main()
