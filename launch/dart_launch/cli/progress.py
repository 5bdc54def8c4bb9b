"""Progress bars on standard error."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from dart_launch.cli.terminal import say
from dart_vtg import Grounding, Observer
from dart_vtg.presets import Setup


class Bars(Progress):
    """Shown only on a terminal, and gone when closed."""

    def __init__(self, *columns: ProgressColumn) -> None:
        console = Console(stderr=True)
        super().__init__(*columns, console=console, transient=True, disable=not console.is_terminal)

    def close(self) -> None:
        if self.live.is_started:
            self.stop()


class GroundProgress(Observer):
    """For the queries of one video. Shown from its first sign of work, so never over a download."""

    def __init__(self, query_count: int) -> None:
        self._bars = Bars(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self._embedding = self._bars.add_task("Embedding frames", visible=False)
        self._answering = self._bars.add_task("Answering queries", total=query_count)

    def loading(self, setup: Setup) -> None:
        say("dart-vtg", setup)

    def loaded(self) -> None:
        self._bars.start()

    def embedding(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        total = total_seconds or 2 * done_seconds
        self._bars.update(self._embedding, completed=done_seconds, total=total, visible=True)

    def answered(self, _: Grounding) -> None:
        self._bars.advance(self._answering)

    def close(self) -> None:
        self._bars.close()
