"""A bulk job from end to end: check the input, do what is not done, write the output."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import fields
from itertools import islice
from typing import Any

from dart_launch.corpus import storage
from dart_launch.corpus.errors import OutputError, StorageError
from dart_launch.corpus.failure_watch import check_failures
from dart_launch.corpus.folders import list_videos
from dart_launch.corpus.ledger import Ledger
from dart_launch.corpus.manifest import every_pair, read_manifest
from dart_launch.corpus.options import JobOptions
from dart_launch.corpus.run import Run
from dart_launch.corpus.sites import site_for
from dart_launch.corpus.summary import JobObserver, Summary
from dart_launch.corpus.worklist import Worklist
from dart_launch.tables.writing import WRITERS, Result
from dart_vtg.library.listing import describe_left_out
from dart_vtg.settings import Settings
from dart_vtg.video.messages import locate


def ground_corpus(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    observer: JobObserver | None = None,
    **options: Any,
) -> Summary:
    """Grounds every row of `manifest` into `out`, resuming where an earlier call stopped.

    `options` are the fields of `JobOptions` and of `Settings`.
    """
    own = {f.name: options.pop(f.name) for f in fields(JobOptions) if f.name in options}
    job, settings = JobOptions(**own), Settings.resolve(settings, **options)
    name, out_name = os.fspath(manifest), os.fspath(out)
    if not (write := WRITERS.get(storage.suffix(out_name))):
        raise OutputError(f"{out_name} has no known format; end --out in .jsonl, .csv or .parquet")
    ledger = Ledger(locate(out_name), out_name)
    ledger.check_output()
    observer = observer or JobObserver()
    with _scratch_worklist() as worklist:
        summary = _read_input(name, worklist, settings, job, observer)
        with nullcontext() if job.dry_run else ledger.opened():
            if summary.failed < summary.rows:
                with site_for(worklist, summary, settings, job) as site:
                    Run(site, worklist, ledger, settings, job, summary, observer).to_end()
            if not job.dry_run:
                records = _counted(worklist.records(), summary)
                ledger.publish(lambda path: write(path, records, worklist.extra_samples))
    return summary


@contextmanager
def _scratch_worklist() -> Iterator[Worklist]:
    try:
        with closing(Worklist()) as worklist:
            yield worklist
    except sqlite3.OperationalError as error:
        raise StorageError(
            f"the job's temporary database failed: {error}; finished rows are kept, "
            "so free space or set TMPDIR, and run the same command again"
        ) from error


def _read_input(
    name: str, worklist: Worklist, settings: Settings, job: JobOptions, observer: JobObserver
) -> Summary:
    location, summary = locate(name), Summary()
    if job.queries:
        listing = list_videos(name, settings)
        rows, base = every_pair(listing.versions, job.queries), location
        summary.skipped, summary.left_out = list(listing.out_of_reach), sorted(listing.left_out)
        for reason in listing.out_of_reach.values():
            observer.notice("skipped", reason)
        if listing.left_out:
            observer.notice("left out", describe_left_out(name, listing.left_out))
    else:
        rows = read_manifest(location, name)
        base = locate(os.fspath(job.videos)) if job.videos else storage.parent(location)
    summary.rows = worklist.add_rows(islice(rows, job.limit), name, settings)
    summary.videos = worklist.locate_videos(base)
    worklist.locate_images([storage.parent(location), base])
    for record in worklist.faulty_records():
        summary.count(record)
    check_failures(summary.failures, summary.examples, summary.rows, "rows", job.max_failure_share)
    return summary


def _counted(records: Iterator[Result], summary: Summary) -> Iterator[Result]:
    summary.failures.clear()
    for record in records:
        summary.count(record)
        yield record
