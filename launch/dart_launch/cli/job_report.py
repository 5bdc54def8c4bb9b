"""A bulk job's progress and closing summary, in words."""

import time
from collections.abc import Iterator
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, TextColumn

from dart_launch.cli.progress import Bars
from dart_launch.cli.terminal import say, visible
from dart_launch.corpus import JobObserver, Summary
from dart_launch.corpus.placement import counted

# Where no terminal shows a bar, a line goes to the log this often.
_LOG_SECONDS = 30


class JobProgress(JobObserver):
    def __init__(self) -> None:
        self._bar = Bars(BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
        self._rows = self._bar.add_task("loading the models")
        self._total = self._done = 0
        self.is_in_process = False  # whether the job's engine is
        self._began = self._logged = time.monotonic()

    def planned(self, summary: Summary) -> None:
        say("dart-vtg", summary.setup)
        self.is_in_process = bool(summary.placement and not summary.placement.is_on_ray)
        self._total = summary.rows_to_do
        self._bar.update(self._rows, total=self._total)
        self._bar.start()

    def began(self) -> None:
        self._began = time.monotonic()
        self._bar.update(self._rows, description="rows")

    def advanced(self, rows: int) -> None:
        self._done += rows
        now = time.monotonic()
        rate = self._done / (now - self._began)
        pace = f"{_rate(rate)}, {timedelta(seconds=round((self._total - self._done) / rate))} left"
        self._bar.update(self._rows, completed=self._done, description=pace)
        if self._bar.disable and now - self._logged > _LOG_SECONDS:
            self._logged = now
            say("progress", f"{self._done:,} of {self._total:,}, {pace}")

    def notice(self, label: str, message: str) -> None:
        say(label, message)

    def close(self) -> None:
        self._bar.close()


def describe_plan(summary: Summary) -> Iterator[str]:
    done = summary.rows - summary.rows_to_do - summary.failed
    yield (
        f"{counted(summary.rows, 'row')} on {counted(summary.videos, 'video')}: "
        f"{summary.rows_to_do:,} to do, {done:,} already done, {summary.failed:,} faulty"
    )
    yield from _failures(summary)
    if summary.placement:
        yield f"placement: {summary.placement}"


def describe_results(summary: Summary, out: str) -> Iterator[str]:
    not_found = summary.rows - summary.found - summary.failed
    yield (
        f"{counted(summary.rows, 'row')} in {visible(out)}: {summary.found:,} found, "
        f"{not_found:,} not found, {summary.failed:,} failed"
    )
    yield from _failures(summary)
    if routes := summary.routes:
        yield "routes: " + ", ".join(
            f"{n / routes.total():.0%} {r}" for r, n in sorted(routes.items())
        )
    if seconds := summary.working_seconds:
        rate = _rate(summary.rows_to_do / seconds)
        yield f"this run: {counted(summary.rows_to_do, 'row')} in {seconds:,.1f} s, {rate}"
    if stages := summary.stage_seconds:
        yield "busy: " + ", ".join(f"{stage} {seconds:,.1f} s" for stage, seconds in stages.items())


def _failures(summary: Summary) -> Iterator[str]:
    for code, count in summary.failures.most_common():
        yield f"  {count:,} {code}, such as: {visible(summary.examples[code])}"


def _rate(rows_a_second: float) -> str:
    return f"{rows_a_second:,.{0 if rows_a_second >= 100 else 2}f} rows/s"
