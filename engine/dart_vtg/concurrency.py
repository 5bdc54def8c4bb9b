"""Bounded concurrency over a list of any length."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

Item = TypeVar("Item")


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
