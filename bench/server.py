"""The server under load, on loopback.

    python -m bench.server              instant models: what the server itself costs
    python -m bench.server --real VIDEO the default models, on a video of yours

The clients run on the same machine, and take their share of its cores.
"""

import argparse
import asyncio
import gc
import json
import multiprocessing
import socket
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import psutil

from bench.instant import InstantModels
from dart_launch.server.options import ServerOptions
from dart_launch.server.run import run_server
from dart_vtg import AsyncGrounder, Settings
from dart_vtg.sample_clip import write_clip

CLIENTS = (1, 8, 64)
NUMBERS = count()


@contextmanager
def serving(settings, grounder, folder, library=()):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ServerOptions(
        folder, "127.0.0.1", port, None, folder, [], 2**32, 2**34, 2**28, 256, 5, library
    )
    process = multiprocessing.get_context("spawn").Process(
        target=run_server, args=(settings, options, grounder)
    )
    process.start()
    try:
        yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
    finally:
        process.terminate()
        process.join()


async def load(call, clients, requests):
    remaining, seconds, statuses = iter(range(requests)), [], Counter()

    async def client():
        for _ in remaining:
            start = time.perf_counter()
            statuses[await call()] += 1
            seconds.append(time.perf_counter() - start)

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    rate = round(requests / (time.perf_counter() - start), 2)
    return {"clients": clients, "per_second": rate, **percentiles(seconds), "statuses": statuses}


def percentiles(seconds):
    return {f"p{p}_ms": round(1000 * np.percentile(seconds, p), 1) for p in (50, 95, 99, 100)}


def query():
    return f"a person opens door number {next(NUMBERS)}"


class Client:
    def __init__(self, session):
        self._session = session

    async def ask(self):
        video = {"type": "video_url", "video_url": {"url": "video"}}
        message = {"role": "user", "content": [video, {"type": "text", "text": query()}]}
        body = {"model": "dart-vtg", "messages": [message]}
        async with self._session.post("/v1/chat/completions", json=body) as response:
            await response.read()
            return response.status

    async def health(self):
        try:
            async with self._session.get("/health") as response:
                await response.read()
                return response.status
        except aiohttp.ClientConnectionError:
            return None


async def overload(client, url):
    """A thousand clients that ignore Retry-After, and `/health` asked throughout."""
    storm, seconds = asyncio.create_task(load(client.ask, 1000, 10_000)), []
    while not storm.done():
        seconds.append(await asyncio.to_thread(health_seconds, urlsplit(url).port))
    return storm.result() | {"health": percentiles(seconds)}


def health_seconds(port):
    """On a connection and thread of its own, so that the clients' own queue is not counted."""
    time.sleep(0.02)
    start = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert link.recv(4096).startswith(b"HTTP/1.1 200")
    return time.perf_counter() - start


async def in_library(settings, video):
    async with InstantModels(settings) as grounder:

        async def call():
            return (await grounder.ground(video, query())).found

        await call()
        return await load(call, 1, 2000)


async def measure(url, process, is_real):
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(3600)
    async with aiohttp.ClientSession(url, connector=connector, timeout=timeout) as session:
        client = Client(session)
        for _ in range(3000):
            if await client.health() == 200:
                break
            await asyncio.sleep(0.1)
        await client.ask()
        for clients in CLIENTS:
            show("http", await load(client.ask, clients, max(clients, 8) if is_real else 2000))
        if not is_real:
            before = process.memory_info().rss
            await load(client.ask, 8, 10_000)
            show(
                "10,000 requests",
                {"megabytes": [before // 10**6, process.memory_info().rss // 10**6]},
            )
            show("overload", await overload(client, url))


def show(name, figures):
    print(json.dumps({"what": name, **figures}), flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--real", type=Path, metavar="VIDEO")
    gc.freeze()  # so that the clients' own pauses are not taken for the server's
    real = parser.parse_args().real
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip = real or write_clip(folder / "clip.mp4", [("coffee", 30)])
        (folder / "video").write_bytes(clip.read_bytes())
        settings = Settings.load(cache_dir=folder, method=None if real else "similarity")
        with serving(settings, AsyncGrounder if real else InstantModels, folder) as (url, process):
            asyncio.run(measure(url, process, bool(real)))
        if not real:
            show("library", asyncio.run(in_library(settings, folder / "video")))


if __name__ == "__main__":
    main()
