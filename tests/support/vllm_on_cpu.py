"""Starts real vLLM engines and servers on the CPU, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import httpx

PLUGIN = str(Path(__file__).with_name("vllm_cpu_plugin"))
ENVIRONMENT = {
    "PYTHONPATH": PLUGIN,
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
}
OPTIONS = {
    "enforce_eager": True,
    "max_num_seqs": 4,
    "max_model_len": 1024,
    "kv_cache_memory_bytes": 2**29,
    "gpu_memory_utilization": 0.1,
}


@contextmanager
def cpu_plugin(threads=1):
    """Also undoes the variables that vLLM's CPU platform sets for its workers."""
    variables = ENVIRONMENT | {"OMP_NUM_THREADS": str(threads)}
    with mock.patch.dict(os.environ, variables), mock.patch("sys.path", [*sys.path, PLUGIN]):
        yield


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def vllm_serve(model, *flags, log):
    port = free_port()
    command = [Path(sys.executable).with_name("vllm"), "serve", model, "--dtype=float32", *flags]
    command += ["--host=127.0.0.1", f"--port={port}"]
    for name, value in OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        command.append(flag if value is True else f"{flag}={json.dumps(value)}")
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            env=os.environ | ENVIRONMENT,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while not _is_healthy(port):
            assert server.poll() is None, log.read_text()[-3000:]
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _is_healthy(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx.TransportError:
        return False
