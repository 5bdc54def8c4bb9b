"""Makes results durable soon after they arrive, without a file for each."""

import asyncio
import time
from collections.abc import Callable

from dart_launch.corpus.ledger import Ledger, Stored
from dart_vtg.runtime.concurrency import in_thread_to_the_end

# A thousandth of the time run so far, within these bounds: a week makes about 25,000 parts.
_INTERVAL_SECONDS = (0.5, 30)


class Committer:
    def __init__(
        self,
        ledger: Ledger,
        fingerprint: str,
        on_commit: Callable[[list[Stored]], None] = lambda _: None,  # called in a thread
    ) -> None:
        self._ledger, self._fingerprint, self._on_commit = ledger, fingerprint, on_commit
        self.waiting: list[Stored] = []

    async def run_during(self, work: "asyncio.Task[None]") -> None:
        """Commits until the work ends, and once more however it ends. A failure stops the work."""
        began, (shortest, longest) = time.monotonic(), _INTERVAL_SECONDS
        try:
            while not work.done():
                interval = min(max((time.monotonic() - began) / 1000, shortest), longest)
                await asyncio.wait([work], timeout=interval)
                await self._commit()
            work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            await self._commit()

    async def _commit(self) -> None:
        def commit(results: list[Stored]) -> None:
            self._ledger.commit(self._fingerprint, results)
            del self.waiting[: len(results)]
            self._on_commit(results)

        if self.waiting:
            await in_thread_to_the_end(commit, self.waiting[:])
