"""Running many actions at once, and one that must not be cut off."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


async def for_each(
    items: Collection[Item], limit: int, action: Callable[[Item], Awaitable[None]]
) -> None:
    """At most `limit` actions at once. The first error cancels the rest and is raised as it is."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await action(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(limit, len(items))):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def map_all(
    items: Sequence[Item], action: Callable[[Item], Awaitable[Result]]
) -> list[Result]:
    """Like `for_each` with no limit, giving the results in order."""
    results: dict[int, Result] = {}

    async def run(position: int) -> None:
        results[position] = await action(items[position])

    await for_each(range(len(items)), len(items), run)
    return [results[position] for position in range(len(items))]


async def in_thread_to_the_end(function: Callable[..., Result], *arguments: object) -> Result:
    """A cancelled caller waits for the thread, and so keeps any lock that it works under."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *arguments))
    try:
        return await asyncio.shield(work)
    finally:
        await asyncio.wait([work])
