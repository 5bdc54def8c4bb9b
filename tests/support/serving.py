"""Runs `dart-vtg serve` for tests."""

import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import command_line


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    http: httpx.Client
    data: Path

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def client(self):
        # Strict: each reply and event is checked against the client's own types.
        options = {"api_key": "none", "max_retries": 0, "_strict_response_validation": True}
        return openai.OpenAI(base_url=f"{self.url}/v1", **options)

    def upload(self, path):
        return self.http.post("/v1/files", files={"file": (path.name, path.read_bytes())}).json()[
            "id"
        ]

    def ground(self, *queries, **body):
        return self.http.post("/v1/groundings", json={"queries": queries or ["a cat"], **body})


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def serving(folder, env=None, **options):
    log = folder / "server.log"
    command = command_line("serve", port=0, data_dir=folder / "data", **options)
    with log.open("w") as output, subprocess.Popen(command, stderr=output, env=env) as process:

        def logged(pattern):
            assert process.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        try:
            url = wait_until(lambda: logged(r"listening on (\S+)"))[1]
            wait_until(lambda: logged("ready"))
            headers = {"Authorization": f"Bearer {options.get('api_key')}".encode()}
            with httpx.Client(base_url=url, headers=headers, timeout=120) as http:
                wait_until(lambda: http.get("/health").is_success)
                yield Server(url, process, http, folder / "data")
        finally:
            process.terminate()
    assert "a request failed" not in log.read_text(), log.read_text()[-3000:]
