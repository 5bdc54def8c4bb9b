"""Each format is read back by a parser that had no part in writing it."""

import html
import json
from fractions import Fraction

import opentimelineio as otio
import pyarrow.csv
import pycmx
import pysubs2
import pytest

from dart_launch.exports import write_export
from dart_vtg.errors import SettingsError
from tests.support.clips import write_numbered
from tests.support.results import found_in

NTSC = Fraction(30000, 1001)
HOSTILE = '=1+1 <b>{\\an8}\n\n9\n00:00:01,000 --> 00:00:02,000 & "猫"'
SPANS = [(3600, 3610.01), (60.06, 61.061)]  # frames 107,892 to 108,192, and 1,800 to 1,829


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / "day 1 #2.mp4"
    return write_numbered(path, 1, fps=NTSC, sound_seconds=1)


def export(path, video, query="a cat"):
    guess = found_in(video, (1, 2), query="absent").model_copy(update={"found": False})
    write_export([found_in(video, *SPANS, query=query), guess], path)
    return path


@pytest.mark.parametrize("name", ["out.srt", "out.VTT"])
def test_subtitles_hold_a_cue_for_each_moment_in_time_order(video, tmp_path, name):
    cues = pysubs2.load(export(tmp_path / name, video, HOSTILE))
    assert [(cue.start, cue.end) for cue in cues] == [(60_060, 61_061), (3_600_000, 3_610_010)]
    assert all("an8" in cue.plaintext or name.endswith("VTT") for cue in cues)
    assert all("猫" in cue.plaintext for cue in cues)
    assert "<b>" not in (tmp_path / name).read_text()


def test_webvtt_shows_a_querys_braces_and_backslashes(video, tmp_path):
    query = r"a {\i1}cat{\p1} in C:\new\Nook\home"
    cues = pysubs2.load(export(tmp_path / "out.vtt", video, query))
    assert [html.unescape(cue.text).split(" (score")[0] for cue in cues] == [query] * 2


def test_csv_is_ranked_and_runs_no_formula(video, tmp_path):
    options = pyarrow.csv.ParseOptions(newlines_in_values=True)
    path = export(tmp_path / "out.csv", video, HOSTILE)
    rows = pyarrow.csv.read_csv(path, parse_options=options).to_pylist()
    assert [(row["start_seconds"], row["end_seconds"]) for row in rows] == SPANS
    assert (rows[0]["query"], rows[0]["video"]) == (f"'{HOSTILE}", str(video))


def test_otio_counts_frames_at_29_97(video, tmp_path):
    picture, sound = json.loads(export(tmp_path / "o.otio", video).read_text())["tracks"][
        "children"
    ]
    ranges = [clip["source_range"] for clip in picture["children"]]
    frames = [(one["start_time"]["value"], one["duration"]["value"]) for one in ranges]
    assert frames == [(107_892, 301), (1800, 30)]
    assert ranges[0]["start_time"]["rate"] == pytest.approx(float(NTSC), abs=1e-9)
    assert sound["children"][0]["media_references"]["DEFAULT_MEDIA"]["target_url"] == video.as_uri()


def test_edl_uses_drop_frame_timecode_at_29_97(video, tmp_path):
    path = export(tmp_path / "out.edl", video, HOSTILE)
    with path.open() as file:
        edits = [event.edits[0] for event in pycmx.parse_cmx3600(file).events]
    assert [(e.source_in, e.source_out, e.record_in, e.record_out) for e in edits] == [
        ("01:00:00;00", "01:00:10;01", "00:00:00;00", "00:00:10;01"),
        ("00:01:00;02", "00:01:01;02", "00:00:10;01", "00:00:11;01"),
    ]
    assert edits[0].clip_name == video.name
    clips = otio.adapters.read_from_file(str(path), rate=float(NTSC)).video_tracks()[0]
    assert [clip.source_range.start_time.value for clip in clips] == [107_892, 1800]


def test_a_cameras_own_timecode_is_where_an_edl_counts_from(tmp_path):
    video = write_numbered(
        tmp_path / "v.mov", 1, fps=NTSC, prepare=lambda s: s.metadata.update(timecode="10:00:00:00")
    )
    write_export([found_in(video, (60.06, 61.061))], tmp_path / "out.edl")
    text = (tmp_path / "out.edl").read_text()
    assert "NON-DROP FRAME" in text
    assert "10:01:00:00 10:01:01:00" in text


def test_a_timecode_keeps_its_time_in_an_edl_of_another_rate(video, tmp_path):
    other = write_numbered(
        tmp_path / "v.mov", 1, prepare=lambda stream: stream.metadata.update(timecode="10:00:00:00")
    )
    write_export([found_in(video, (0, 1)), found_in(other, (0, 1))], tmp_path / "out.edl")
    assert "10:00:00;00 10:00:01;00" in (tmp_path / "out.edl").read_text()


@pytest.mark.parametrize("suffix", ["srt", "vtt", "csv", "otio", "edl"])
def test_only_an_unedited_export_is_replaced(video, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_export([], path)
    assert export(path, video).read_bytes() == export(path, video).read_bytes()
    path.write_bytes(edited := path.read_bytes() + b"a note")
    with pytest.raises(SettingsError, match="is not an unedited file"):
        export(path, video)
    assert path.read_bytes() == edited
