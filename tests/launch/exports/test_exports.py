"""Each format is read back by a parser that had no part in writing it."""

import html
import json
import math
import re
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import opentimelineio as otio
import pyarrow.csv
import pycmx
import pysubs2
import pytest

from dart_launch.cli.outputs import Outputs
from dart_launch.exports import write_clips, write_export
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
    edits = edits_of(path)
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


def edits_of(path):
    with path.open() as file:
        return [event.edits[0] for event in pycmx.parse_cmx3600(file).events]


@pytest.mark.parametrize(
    ("fps", "timecode", "first_frame", "source_in"),
    [
        (15, "01:00:00:03", 54_003, "01:00:04:06"),
        (100, "01:00:00:00", 360_000, "01:00:04:00"),
        (120, "01:00:00:110", 432_110, "01:00:04:55"),
        (2 * NTSC, "01:01:00;04", 219_384, "01:01:04;03"),
        (4 * NTSC, "01:00:00:00", 432_000, "01:00:03:59"),
    ],
)
def test_a_starting_timecode_counts_at_any_rate(tmp_path, fps, timecode, first_frame, source_in):
    video = write_numbered(
        tmp_path / "v.mov", 0.5, fps=fps, prepare=lambda s: s.metadata.update(timecode=timecode)
    )
    for name in ("out.edl", "out.otio"):
        write_export([found_in(video, (4, 7))], tmp_path / name)
    assert edits_of(tmp_path / "out.edl")[0].source_in == source_in
    [clip] = otio.adapters.read_from_file(str(tmp_path / "out.otio")).find_clips()
    start = clip.source_range.start_time
    assert (start.value, start.rate) == (first_frame + int(4 * fps), pytest.approx(float(fps)))


def test_a_browsers_recording_with_no_stated_rate_gets_the_rate_of_its_frames(tmp_path):
    milliseconds = np.arange(90) * 1000 / 30 + np.random.default_rng(0).uniform(0, 16, 90)
    milliseconds[60:] += 700
    ticks = milliseconds.astype(int).tolist()
    video = write_numbered(tmp_path / "v.webm", fps=1000, ticks=ticks, codec="libvpx")
    with av.open(video) as container:
        assert container.streams.video[0].guessed_rate == 1000
    write_export([found_in(video, (1, 2))], tmp_path / "out.otio")
    [clip] = otio.adapters.read_from_file(str(tmp_path / "out.otio")).find_clips()
    assert (clip.duration().value, clip.duration().rate) == (30, 30)


def test_timelines_name_their_media_as_editors_expect(video, tmp_path):
    edl = export(tmp_path / "out.edl", video)
    assert not re.search("FROM (CLIP|FILE):", edl.read_text())
    clip, _ = otio.adapters.read_from_file(str(edl), rate=float(NTSC)).video_tracks()[0]
    assert (clip.name, clip.media_reference.target_url) == (video.name, str(video))
    timeline = otio.adapters.read_from_file(str(export(tmp_path / "out.otio", video)))
    assert {clip.media_reference.name for clip in timeline.find_clips()} == {video.name}


def test_handles_stop_at_the_videos_ends_in_every_format(tmp_path):
    result = found_in(write_numbered(tmp_path / "v.mp4", 1), (1, 2), (7, 9), duration=10)
    for suffix in ("srt", "csv", "otio", "edl"):
        write_export([result], tmp_path / f"out.{suffix}", pad_seconds=2)
    cues = pysubs2.load(tmp_path / "out.srt")
    assert [(cue.start, cue.end) for cue in cues] == [(0, 4000), (5000, 10_000)]
    rows = pyarrow.csv.read_csv(tmp_path / "out.csv").to_pylist()
    assert [(row["start_seconds"], row["end_seconds"]) for row in rows] == [(0, 4), (5, 10)]
    assert otio.adapters.read_from_file(str(tmp_path / "out.otio")).duration().to_seconds() == 9
    last = edits_of(tmp_path / "out.edl")[-1]
    assert (last.source_in, last.source_out) == ("00:00:05:00", "00:00:10:00")


@pytest.mark.parametrize("seconds", [-1, math.nan, math.inf])
def test_handles_of_no_real_length_are_refused(tmp_path, seconds):
    with pytest.raises(SettingsError, match=r"--pad .* 0 or more seconds"):
        write_export([], tmp_path / "out.csv", pad_seconds=seconds)


def test_source_order_goes_by_video_and_time_across_queries(tmp_path):
    ninth, tenth = (write_numbered(tmp_path / f"part{number}.mp4", 1) for number in (9, 10))
    results = [found_in(tenth, (1, 2)), found_in(ninth, (8, 9), (2, 3))]
    results.append(found_in(ninth, (5, 6), query="a dog"))
    write_export(results, tmp_path / "out.edl", source_order=True)
    assert [(e.clip_name, e.source_in) for e in edits_of(tmp_path / "out.edl")] == [
        *[("part9.mp4", f"00:00:0{second}:00") for second in (2, 5, 8)],
        ("part10.mp4", "00:00:01:00"),
    ]


def test_the_command_line_passes_on_handles_and_order(tmp_path):
    result = found_in(write_numbered(tmp_path / "v.mp4"), (2, 3), (0.5, 1), duration=4)
    outputs = Outputs(False, None, tmp_path / "out.csv", tmp_path / "clips", 0.5, True)
    assert outputs.write([result], "v.mp4", SimpleNamespace(settings=None))
    rows = pyarrow.csv.read_csv(outputs.export).to_pylist()
    assert [(row["rank"], row["start_seconds"]) for row in rows] == [(2, 0), (1, 1.5)]
    names = sorted(clip.name for clip in outputs.clips.iterdir())
    assert names == ["a-cat_01_v_1.5-3.5s.mp4", "a-cat_02_v_0.0-1.5s.mp4"]


def test_exports_and_clips_mark_an_unsure_moment_and_leave_out_a_guess(video, tmp_path):
    result = found_in(video, (0, 0.4), (0.5, 0.9), (0.9, 1))
    result.min_score = 0.4
    for moment, score in zip(result.moments, (0.99, 0.4, 0.39), strict=True):
        moment.score = score
    for suffix in ("srt", "vtt", "csv", "otio", "edl"):
        write_export([result], tmp_path / f"out.{suffix}")
    labels = ["a cat", "Unsure: a cat"]
    for name in ("out.srt", "out.vtt"):
        assert [cue.text.split(" (")[0] for cue in pysubs2.load(tmp_path / name)] == labels
    [picture] = otio.adapters.read_from_file(str(tmp_path / "out.otio")).video_tracks()
    assert [clip.name for clip in picture] == labels
    assert re.findall(r"COMMENT: (.*)", (tmp_path / "out.edl").read_text()) == labels
    assert pyarrow.csv.read_csv(tmp_path / "out.csv")["note"].to_pylist() == ["", "unsure"]
    clips = write_clips([result], tmp_path / "clips")
    assert [clip.stem.endswith("_unsure") for clip in clips] == [False, True]
