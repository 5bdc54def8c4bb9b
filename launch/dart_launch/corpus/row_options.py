"""The settings and the image that a manifest's row may give for itself."""

from collections.abc import Callable
from typing import Any

from dart_launch.corpus.errors import RowError
from dart_launch.corpus.manifest import Row
from dart_launch.tables.cells import is_yes, number, seconds, text_of
from dart_launch.tables.records import plain
from dart_vtg.errors import SettingsError
from dart_vtg.settings import Settings

_READERS: dict[str, Callable[[object, str], float | bool | str]] = {
    "from_seconds": seconds,
    "to_seconds": seconds,
    "every": lambda value, _: is_yes(value),
    "min_score": number,
    "evidence": lambda value, _: text_of(value).lower(),
}


def options_of(row: Row, settings: Settings) -> dict[str, Any]:
    """Only those whose cells are not blank. The others are the job's."""
    options = {}
    for column, value in row.extra.items():
        if (name := plain(column)) in _READERS and text_of(value):
            if name in options:
                raise RowError(f'row {row.id} has two columns for "{name}"; remove one')
            try:
                options[name] = _READERS[name](value, row.decimal_marks)
            except ValueError as error:
                raise RowError(f'row {row.id}, column "{column}": {error}') from None
    try:
        if options:
            settings.for_call(**options)
    except SettingsError as error:
        raise RowError(f"row {row.id}: {error}") from None
    return options


def image_of(row: Row) -> str | None:
    """Its path or address, as written."""
    cells = [cell for column, cell in row.extra.items() if plain(column) == "image"]
    if any(isinstance(cell, list | dict | bytes) for cell in cells):
        raise RowError(f'row {row.id} must give one path or address for "image"')
    written = list(filter(None, map(text_of, cells)))
    if len(written) > 1:
        raise RowError(f'row {row.id} has two columns for "image"; remove one')
    return next(iter(written), None)
