"""Stored results that another version of the job's method made. None is ever used unsaid."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dart_launch.corpus.errors import OutputError
from dart_launch.corpus.ledger import Ledger
from dart_launch.corpus.options import JobOptions
from dart_launch.corpus.placement import counted
from dart_launch.corpus.worklist import Worklist
from dart_vtg.settings import Settings, flag, group_of


class _OldRun(NamedTuple):
    fingerprint: str
    version: int
    differences: list[str]  # the options that were not as they are now


def take_over(
    ledger: Ledger, worklist: Worklist, record: dict[str, Any], job: JobOptions
) -> str | None:
    """Gives rows that are still to do their old results, or refuses. Returns what to tell the user.

    `record` is the job's `settings_record`. Old parts are never changed, whatever is chosen.
    """
    if job.old_results == "redo":
        return None
    method, counts = record["setup"]["method"], {}
    for old in _old_runs(ledger.recorded_settings(), record):
        worklist.store(ledger.committed(old.fingerprint))
        warning = f"made by version {old.version} of method {method}, unlike other rows"
        if rows := worklist.take_over(old.fingerprint, warning):
            counts[old.fingerprint] = old, rows
    if not counts:
        return None
    runs = [old for old, _ in counts.values()]
    differences = sorted({name for old in runs for name in old.differences})
    situation = (
        f"{ledger.name}.parts holds {counted(sum(rows for _, rows in counts.values()), 'row')} "
        f"done by version {' and '.join(str(old.version) for old in runs)} of method {method}"
        + (f" with another {', '.join(differences)}" if differences else "")
        + f", and this release has version {_version(record)}, whose answers and scores differ"
    )
    if job.old_results is None and (differences or worklist.mixes_versions):
        raise OutputError(
            f"{situation}; add --old-results redo to do those rows again, or --old-results keep "
            "to keep them, each with a warning, and do only the rest"
        )
    return f"{situation}; they are kept, and --old-results redo would do them again"


def _old_runs(stored: Mapping[str, dict[str, Any]], record: dict[str, Any]) -> list[_OldRun]:
    """Those whose options are nearest to the job's, the latest version first.

    They are found by their records: a fingerprint cannot be worked out again once options change.
    """
    runs = [
        _OldRun(fingerprint, _version(old), _differences(old, record))
        for fingerprint, old in stored.items()
        if old["setup"]["method"] == record["setup"]["method"] and _version(old) != _version(record)
    ]
    fewest = min((len(run.differences) for run in runs), default=0)
    nearest = (run for run in runs if len(run.differences) == fewest)
    return sorted(nearest, key=lambda run: -run.version)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Options that have gone since, and a model that is no longer consulted, do not count."""
    values = [one["settings"] | one["setup"] for one in (old, new)]
    names = (old["settings"].keys() | new["settings"].keys()) & Settings.model_fields.keys()
    # A constant that the user leaves alone is part of the method, and changes with its version.
    for name in [name for name in names if group_of(name) in {"Answers", "Retired"}]:
        default = Settings.model_fields[name].default
        if new["settings"].get(name, default) == default:
            names.remove(name)
    names |= {name for name in ("encoder", "model") if new["setup"][name]}
    return [flag(name) for name in names if values[0].get(name) != values[1].get(name)]


def _version(record: dict[str, Any]) -> int:
    return record.get("method_version", 1)
