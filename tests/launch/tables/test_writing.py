import csv
import json
from datetime import date

import pyarrow.parquet as pq

from dart_launch.tables.writing import WRITERS
from dart_vtg import Grounding, Keyframe, Moment


def write_results(path, extra):
    moments = [Moment(start_seconds=1, end_seconds=2, score=0.5)]
    keyframes = [Keyframe(time_seconds=1, relevance=0.5, role="start")]
    result = Grounding(id="007", video="v", query="=1+1", moments=moments, keyframes=keyframes)
    records = [
        result.model_dump() | {"found": found, "extra": dict(extra)} for found in (True, False)
    ]
    WRITERS[path.suffix](path, iter(records), {k: {type(v): v} for k, v in extra.items()})
    return result


def test_csv_holds_no_formula_and_no_guess(tmp_path):
    write_results(tmp_path / "r.csv", {"offset": "-1.5", "note": " @SUM(A1)"})
    found, guess = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (found["query"], found["extra.note"], found["extra.offset"]) == (
        "'=1+1",
        "' @SUM(A1)",
        "-1.5",
    )
    assert (found["start_seconds"], guess["start_seconds"]) == ("1.0", "")


def test_csv_drops_moments_under_the_minimum_and_marks_an_unsure_one(tmp_path):
    moments = [Moment(start_seconds=1, end_seconds=2, score=score) for score in (0.5, 0.4, 0.39)]
    result = Grounding(id="1", video="v", query="q", found=True, moments=moments, min_score=0.4)
    WRITERS[".csv"](tmp_path / "r.csv", iter([result.model_dump() | {"extra": {}}]), {})
    [row] = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (row["score"], row["note"]) == ("0.5", "unsure")
    assert [moment["score"] for moment in json.loads(row["other_moments"])] == [0.4]


def test_parquet_holds_the_whole_record(tmp_path):
    result = write_results(tmp_path / "r.parquet", {"day": date(2020, 1, 2), "tags": ["a"]})
    _, record = pq.read_table(tmp_path / "r.parquet").to_pylist()
    assert record == result.model_dump() | {"extra": {"day": date(2020, 1, 2), "tags": '["a"]'}}
