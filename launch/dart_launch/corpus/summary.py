"""What a job reports while it runs, and at its end."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dart_launch.corpus.placement import Placement
from dart_vtg.models.presets import Setup


@dataclass
class Summary:
    rows: int = 0
    videos: int = 0
    rows_to_do: int = 0  # of this run; the others were done before, or are faulty as written
    found: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # by error code
    examples: dict[str, str] = field(default_factory=dict)  # a message for each code
    routes: Counter[str] = field(default_factory=Counter)
    stage_seconds: dict[str, float] = field(default_factory=dict)  # summed over engines
    working_seconds: float = 0  # from the first engine's being ready to the last row
    restarts: int = 0
    # Paths under a folder that have no rows: those out of reach, and those hidden or not video.
    skipped: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    setup: Setup | None = None
    placement: Placement | None = None

    @property
    def failed(self) -> int:
        return self.failures.total()

    def count(self, record: dict[str, Any]) -> None:
        if error := record["error"]:
            self.failures[error["code"]] += 1
            self.examples.setdefault(error["code"], error["message"])
        self.found += record["found"]
        if record["route"]:
            self.routes[record["route"]] += 1


class JobObserver:
    """Override what you want to hear of."""

    def planned(self, summary: Summary) -> None:
        """The counts, the setup and the placement are known."""

    def began(self) -> None:
        """The first engine is ready."""

    def advanced(self, rows: int) -> None:
        """These many more rows have a result."""

    def restarted(self, reason: str) -> None:
        """An engine was lost, and its rows will be redone."""
        self.notice("warning", f"restarting an engine: {reason}")

    def notice(self, label: str, message: str) -> None:
        """Something that the user should know, and that does not stop the job."""
        logging.getLogger(__package__).warning("%s: %s", label, message)
