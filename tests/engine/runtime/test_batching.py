import asyncio

from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.runtime.shared_work import SharedWork


def inverter(batches, max_items):
    def invert(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    return Batcher(Compute(), "model", invert, max_items)


async def test_what_waits_is_batched_and_more_than_the_queue_holds_still_finishes():
    batches = []
    results = await asyncio.gather(*map(inverter(batches, 4).submit, range(1, 101)))
    assert results == [1 / number for number in range(1, 101)]
    assert [len(batch) for batch in batches] == [4] * 25


async def test_a_bad_item_fails_alone():
    results = await asyncio.gather(*map(inverter([], 8).submit, [1, 0, 2]), return_exceptions=True)
    assert (results[0], type(results[1]), results[2]) == (1, ZeroDivisionError, 0.5)


async def test_shared_work_runs_once_and_outlives_all_but_its_last_caller():
    work, release, runs = SharedWork(), asyncio.Event(), []

    async def compute():
        runs.append(asyncio.current_task())
        return await release.wait()

    first, second, alone = (asyncio.create_task(work.join(key, compute)) for key in "aab")
    await asyncio.sleep(0.01)
    first.cancel(), alone.cancel()
    await asyncio.sleep(0.01)
    release.set()
    assert await second
    assert [run.cancelled() for run in runs] == [False, True]
