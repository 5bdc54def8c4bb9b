"""Narrows a search to some of the library's files."""

import re
from dataclasses import replace
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from dart_vtg.library.listing import Listing
from dart_vtg.video.names import composed, printable


def _day_or_instant(value: object) -> object:
    """Pydantic would take midnight for a day, and a year for seconds since 1970."""
    if not isinstance(value, str):
        raise ValueError("write a date such as 2026-05-31")
    return (
        date.fromisoformat(value)
        if len(value) <= len("2026-05-31")
        else datetime.fromisoformat(value)
    )


_When = Annotated[datetime | date, BeforeValidator(_day_or_instant)]


class Filters(BaseModel):
    folder: str | None = Field(default=None, max_length=4096, examples=["footage/day 1"])
    name: str | None = Field(
        default=None, max_length=255, description="Part of a file's name, or a pattern with * or ?."
    )
    since: _When | None = Field(default=None, description="Of the file's last modification.")
    until: _When | None = Field(default=None, description="A date includes that whole day.")

    def applied(self, listing: Listing) -> Listing:
        paths = list(listing.versions)
        if self.folder:
            start, root = composed(f"{PurePosixPath(self.folder)}/"), listing.name
            paths = [p for p in paths if composed(printable(f"{root}/{p}")).startswith(start)]
        if self.name:
            pattern = _folded(self.name).replace("[", "[[]")
            pattern = pattern if re.search("[*?]", pattern) else f"*{pattern}*"
            paths = [p for p in paths if fnmatchcase(_folded(p.rpartition("/")[2]), pattern)]
        if self.since:
            least = _seconds(self.since, time.min)
            paths = [p for p in paths if listing.modified_seconds[p] >= least]
        if self.until:
            most = _seconds(self.until, time.max)
            paths = [p for p in paths if listing.modified_seconds[p] <= most]
        return replace(listing, versions={path: listing.versions[path] for path in paths})


def _folded(text: str) -> str:
    return composed(text).casefold()


def _seconds(when: datetime | date, time_of_day: time) -> float:
    """In the server's own time zone, unless it states one."""
    instant = when if isinstance(when, datetime) else datetime.combine(when, time_of_day)
    # The first and last years have no timestamp in every zone.
    year = min(max(instant.year, 4), 9996)
    return instant.replace(year=year).timestamp()
