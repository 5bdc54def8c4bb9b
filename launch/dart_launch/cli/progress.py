"""Progress bars on standard error."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from dart_launch.cli.terminal import say
from dart_vtg import Grounding, GroundingError, Observer
from dart_vtg.models.presets import Setup


class Bars(Progress):
    """Shown only on a terminal, and gone when closed."""

    def __init__(self, *columns: ProgressColumn) -> None:
        console = Console(stderr=True)
        super().__init__(*columns, console=console, transient=True, disable=not console.is_terminal)

    def close(self) -> None:
        if self.live.is_started:
            self.stop()


class EngineProgress(Observer):
    """Its bars are shown from the first sign of work, and so never over a download."""

    def __init__(self) -> None:
        self._bars = Bars(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self._embedding = self._bars.add_task("Embedding frames", visible=False)
        self._transcribing = self._bars.add_task("Transcribing", visible=False)
        self._videos: dict[tuple[TaskID, str], tuple[float, float]] = {}
        self._sums: dict[TaskID, tuple[float, float]] = {}

    def loading(self, setup: Setup) -> None:
        say("dart-vtg", setup)

    def loaded(self) -> None:
        self._bars.start()

    def embedding(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        self._advance(self._embedding, video, done_seconds, total_seconds)

    def transcribing(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        self._bars.start()
        self._advance(self._transcribing, video, done_seconds, total_seconds)

    def close(self) -> None:
        self._bars.close()

    def _advance(self, bar: TaskID, video: str, seconds: float, most: float | None) -> None:
        """A bar is of all the videos that have been begun."""
        done_before, total_before = self._videos.get((bar, video), (0, 0))
        done, total = self._videos[bar, video] = seconds, most or 2 * seconds
        all_done, all_total = self._sums.get(bar, (0, 0))
        sums = self._sums[bar] = all_done + done - done_before, all_total + total - total_before
        self._bars.update(bar, completed=sums[0], total=sums[1], visible=True)


class GroundProgress(EngineProgress):
    def __init__(self, query_count: int) -> None:
        super().__init__()
        self._answering = self._bars.add_task("Answering queries", total=query_count)

    def answered(self, _: Grounding) -> None:
        self._bars.advance(self._answering)


class SearchProgress(EngineProgress):
    def __init__(self) -> None:
        super().__init__()
        self._indexing = self._bars.add_task("Indexing files", visible=False)
        self.has_skipped = False

    def indexing(self, done: int, total: int) -> None:
        self._bars.update(self._indexing, completed=done, total=total, visible=True)

    def skipped(self, video: str, error: GroundingError) -> None:
        self.has_skipped = True
        say("skipped", error)

    def left_out(self, paths: list[str], summary: str) -> None:
        say("left out", summary)
