"""The part of a job that needs engines: finds what they run, and has them do what is left."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from dart_launch.corpus.committer import Committer
from dart_launch.corpus.dispatcher import Dispatcher
from dart_launch.corpus.engine import Engine
from dart_launch.corpus.errors import JobError
from dart_launch.corpus.failure_watch import FailureWatch
from dart_launch.corpus.fingerprint import fingerprint, settings_record
from dart_launch.corpus.ledger import Ledger, Stored
from dart_launch.corpus.old_results import take_over
from dart_launch.corpus.options import JobOptions
from dart_launch.corpus.sites import Site
from dart_launch.corpus.summary import JobObserver, Summary
from dart_launch.corpus.worklist import Task, Worklist
from dart_vtg.errors import EngineError
from dart_vtg.models.presets import Setup
from dart_vtg.settings import Settings


@dataclass
class Run:
    site: Site
    worklist: Worklist
    ledger: Ledger
    settings: Settings
    job: JobOptions
    summary: Summary
    observer: JobObserver

    def to_end(self) -> None:
        _run_to_end(self._with_engines())

    async def _with_engines(self) -> None:
        site, job, summary = self.site, self.job, self.summary
        first_placement = site.place(False)
        engines = [site.engine(self.settings, first_placement)]
        try:
            try:
                summary.setup = setup = await engines[0].describe()
            except EngineError as error:
                raise engines[0].explained(error) from error
            # The first worker's hardware decides for all, so that every row gets the same models.
            pinned = self.settings.changed(dtype=setup.dtype, backend=setup.backend)
            if not self.settings.base_url:
                pinned = pinned.changed(preset=setup.preset)
            engines[0].settings = pinned
            summary.placement = placement = site.place(bool(setup.model) and not pinned.base_url)
            if placement != first_placement:
                await engines.pop().stop()
            engines += [
                site.engine(pinned, placement) for _ in range(len(engines), placement.engines)
            ]
            key = fingerprint(self.settings, setup)
            self.worklist.store(self.ledger.committed(key))
            self.worklist.plan(key, job.retry_failed)
            record = settings_record(self.settings, setup)
            if notice := take_over(self.ledger, self.worklist, record, job):
                self.observer.notice("warning", notice)
            summary.rows_to_do = self.worklist.rows_to_do
            self.observer.planned(summary)
            if summary.rows_to_do and not job.dry_run:
                self.ledger.record_settings(key, record)
                await self._do_rows(engines, key)
        finally:
            await asyncio.gather(*(engine.stop() for engine in engines))
            summary.stage_seconds = dict(sum((e.stage_seconds for e in engines), Counter[str]()))

    async def _do_rows(self, engines: list[Engine], key: str) -> None:
        placement = self.summary.placement
        assert placement
        committer = Committer(self.ledger, key)
        watch = FailureWatch(self.worklist.videos_with_a_success(), self.job.max_failure_share)

        def keep(task: Task, results: list[Stored]) -> None:
            committer.waiting += results
            self.worklist.store(results)
            self.observer.advanced(sum(entry.rows for entry in task.entries))
            watch.see(task.location, results, dispatcher.in_flight - 1, dispatcher.has_more)

        def check(setup: Setup) -> None:
            if fingerprint(self.settings, setup) != key:
                raise JobError(
                    f"one worker runs {setup}, another {self.summary.setup}, or their model files "
                    "differ; give every node the same"
                )

        dispatcher = Dispatcher(
            self.worklist.tasks(),
            placement.videos_in_flight,
            self.job.engine_stall_seconds,
            keep,
            self.summary,
            self.observer,
        )
        await committer.run_during(asyncio.create_task(dispatcher.run(engines, check)))


def _run_to_end(work: Coroutine[Any, Any, None]) -> None:
    """On a loop of its own, so that it also works in a notebook. Ctrl-C lets it commit first."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.submit(runner.close)  # it ends what an engine in this process left running
