"""How a batch's rows meet an engine that is slow or down, a stuck decoder, or a full disk."""

import asyncio
import errno
import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dart_launch.server.batches.answering import Answerer
from dart_launch.server.batches.endpoints import ENDPOINTS
from dart_launch.server.batches.rows import read_rows
from dart_launch.server.errors import ApiError
from dart_launch.server.replies import Reply
from dart_vtg import EngineError, Settings
from dart_vtg.errors import DecoderError
from dart_vtg.models.device import Device
from dart_vtg.models.presets import Setup


@pytest.fixture
def codes_of(tmp_path):
    """The error code of each row, when the engine does `work` for it."""

    async def codes_of(count, work, is_healthy=True):
        async def answer():
            await work()
            return {"data": []}

        async def route(*_):
            return Reply(answer(), None)

        service = SimpleNamespace(
            settings=Settings(),
            media=SimpleNamespace(kept=nullcontext),
            until_healthy=lambda: asyncio.sleep(0),
            check_health=lambda: asyncio.sleep(0, is_healthy),
        )
        setup = Setup("small", "refined", "e", "1", None, None, None, Device(False).name, "int8")
        path, url, results = tmp_path / "rows.jsonl", "/v1/groundings", []
        body = {"file_id": "video", "queries": ["a cat"]}
        path.write_text("\n".join(json.dumps({"custom_id": n, "body": body}) for n in range(count)))
        rows, endpoint = read_rows(path, url, 1000), replace(ENDPOINTS[url], route=route)
        await Answerer(service, setup).answer(path, rows, endpoint, results.append)
        return [result.code for result in results]

    return codes_of


async def test_a_slow_cpu_is_given_few_rows_at_once(codes_of):
    cpu, waiting, queues = asyncio.Lock(), set(), []

    async def work():
        waiting.add(asyncio.current_task())
        queues.append(len(waiting))
        async with cpu:
            await asyncio.sleep(0.1)
        waiting.remove(asyncio.current_task())

    assert await codes_of(20, work) == [None] * 20
    assert 1 < max(queues) <= 5


@pytest.mark.parametrize(("is_healthy", "code"), [(False, None), (True, "engine_failed")])
async def test_a_row_waits_for_an_engine_that_is_down_and_fails_on_one_that_is_up(
    codes_of, is_healthy, code
):
    faults = [EngineError("lost")] * 3

    async def work():
        if faults:
            raise faults.pop()

    assert await codes_of(1, work, is_healthy) == [code]


async def test_a_video_that_hangs_its_decoder_is_not_tried_for_every_row(codes_of):
    tries = []

    async def work():
        tries.append(None)
        raise DecoderError("it hung")

    assert await codes_of(100, work) == ["decoder_failed"] * 100
    assert len(tries) < 10


async def test_a_full_disk_stops_the_attempt_and_is_no_rows_result(codes_of):
    async def work():
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ApiError, match="disk is full"):
        await codes_of(1, work)
