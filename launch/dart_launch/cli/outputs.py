"""What `ground` and `search` do with their results: print them, and write the files asked for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from dart_launch.cli.options import panel_option
from dart_launch.cli.terminal import reserved_stdout, say
from dart_vtg.errors import GroundingError
from dart_vtg.settings import Settings

if TYPE_CHECKING:
    from rich.table import Table

    from dart_vtg import Grounder, Grounding

_option = partial(panel_option, "Output")
AsJson = Annotated[bool, _option("--json", None, "Print JSON Lines.")]
Report = Annotated[Path | None, _option("--report", "OUT.html", "A page with player and timeline.")]
Export = Annotated[Path | None, _option("--export", "FILE", ".srt, .vtt, .csv, .otio or .edl.")]
Clips = Annotated[Path | None, _option("--clips", "DIR", "A video file for each moment.")]
Pad = Annotated[float, _option("--pad", "SECONDS", "Handles on both sides of clips and exports.")]
SourceOrder = Annotated[
    bool, _option("--source-order", None, "Export by video and time, not best first.")
]


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    report: Path | None
    export: Path | None
    clips: Path | None
    pad_seconds: float = 0
    source_order: bool = False

    @property
    def _has_files(self) -> bool:
        """Without any, the writers and their libraries need not be imported."""
        return bool(self.report or self.export or self.clips)

    @contextmanager
    def checked(self, settings: Settings) -> Iterator[TextIO]:
        """Refuses a bad destination before any work. Yields standard output."""
        if self._has_files:
            self._check_files(settings)
        if self.pad_seconds and not (self.export or self.clips):
            say("warning", "--pad changes only --export and --clips")
        if self.source_order and not self.export:
            say("warning", "--source-order changes only --export")
        with reserved_stdout("utf-8" if self.as_json else sys.stdout.encoding) as output:
            yield output

    def _check_files(self, settings: Settings) -> None:
        from dart_launch.exports.cuts import check_pad
        from dart_launch.exports.destinations import check_folder
        from dart_launch.exports.files import check_export
        from dart_launch.page.report import check_report_path

        check_pad(self.pad_seconds)
        if self.report:
            check_report_path(self.report)
        if self.export:
            check_export(self.export, settings)
        if self.clips:
            check_folder("--clips", self.clips)

    def print(
        self,
        results: "list[Grounding]",
        table: "Callable[[list[Grounding], bool], Table]",
        output: TextIO,
    ) -> None:
        from rich.console import Console

        if self.as_json:
            output.writelines(result.model_dump_json() + "\n" for result in results)
        else:
            console = Console(file=output)
            console.print(table(results, console.options.ascii_only))
        output.flush()

    def write(self, results: "list[Grounding]", subject: str, grounder: "Grounder") -> bool:
        """Whether all was written. What fails is reported, and spares the rest."""
        if not self._has_files:
            return True

        from dart_launch.corpus.placement import counted
        from dart_launch.exports import write_clips, write_export
        from dart_launch.page.report import write_report
        from dart_vtg.video.playback import source_of

        failures: list[GroundingError] = []

        @contextmanager
        def sparing_the_rest() -> Iterator[None]:
            try:
                yield
            except GroundingError as error:
                failures.append(error)
                say("error", error)

        if self.export:
            with sparing_the_rest():
                write_export(
                    results,
                    self.export,
                    grounder.settings,
                    pad_seconds=self.pad_seconds,
                    source_order=self.source_order,
                )
        if self.report:
            shown, drawn = [], []
            for one in results:
                with sparing_the_rest():
                    path = source_of(one.video).location
                    drawn.append(None if one.error else grounder.illustrate(path, one))
                    shown.append(one)
            with sparing_the_rest():
                write_report(self.report, subject, shown, drawn, partial(say, "warning"))
        if self.clips:
            with sparing_the_rest():
                clips = write_clips(
                    results,
                    self.clips,
                    pad_seconds=self.pad_seconds,
                    on_warning=partial(say, "warning"),
                )
                say("wrote", f"{counted(len(clips), 'clip')} in {self.clips}")
        return not failures
