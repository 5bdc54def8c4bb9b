import asyncio
import time

from dart_vtg.runtime.background import in_background
from dart_vtg.runtime.batching import Batcher, Compute


async def test_a_request_of_several_steps_waits_for_one_background_batch_at_most():
    order, compute = [], Compute()

    def process(items):
        order.extend(items)
        time.sleep(0.02)
        return items

    batcher = Batcher(compute, "embed", process, 1)
    with in_background():
        backlog = asyncio.gather(*(batcher.submit("frames") for _ in range(8)))
    await asyncio.sleep(0)
    for step in ("text", "score", "rank"):
        await batcher.submit(step)
    await backlog
    compute.close()
    assert order == ["frames", "text", "score", "rank", *["frames"] * 7]
