"""The benchmarks run from end to end. No test judges a time."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from bench.every import spliced
from bench.generated.cases import cases, read_scenes
from bench.speed import recipe
from dart_kernels import VideoQueries, analyse
from dart_vtg.moments.spans import runs_of
from dart_vtg.sample_clip import QUERIES, write_clip
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.playback import pictures, source_of
from dart_vtg.video.timeline import Span
from tests.support.clips import write_numbered


@pytest.fixture
def run(tiny, tmp_path):
    def run(module, *arguments, has_out=True):
        config = tmp_path / "tiny.toml"
        config.write_text(
            "".join(f"{name} = {json.dumps(value)}\n" for name, value in tiny.items())
        )
        command = [sys.executable, "-m", module, f"--config={config}"]
        command += [f"--out={tmp_path / 'out'}"] * has_out
        done = subprocess.run(
            [*command, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture
def labels(tmp_path):
    for seconds in (2, 3):
        write_numbered(tmp_path / f"v{seconds}.mp4", seconds)
    (path := tmp_path / "labels.txt").write_text("v2 0 1##bars\nv3 1 2##stripes\n")
    return path


def test_one_command_makes_every_table_of_the_paper(run, labels, tmp_path):
    run("bench.paper", f"--charades={labels}", f"--validation={labels}", f"--videos={tmp_path}")
    tables = (tmp_path / "out" / "tables.md").read_text()
    assert all(f"## Table {number}\n" in tables for number in range(1, 9))
    assert "| Charades-STA, 15 s in front | 2 | 0 |" in tables
    assert tables.partition("## Grid search")[2].count(" | 2 | ") == 27
    assert (tmp_path / "out" / "figures.png").stat().st_size


def test_the_generated_benchmark_scores_every_kind(run):
    table = run("bench.generated", "--videos=1", "--wordings=held_out")
    assert "| order: right | 48 |" in table
    assert "| repeated: both in the top 3 | 1 |" in table


def test_generated_answers_are_exact_and_an_order_has_one(tmp_path):
    generated = list(cases(read_scenes(None), "development", tmp_path, 1, seed=3))
    by_kind = {case.kind: case for case in generated}
    earlier, later = by_kind["repeated"].answers
    assert earlier[1] <= by_kind["decoy"].answers[0][0] < later[0]
    assert {case.answers[0] for case in generated if case.kind == "order"} == {earlier, later}
    scenes = sorted(a for c in generated if c.kind in {"present", "repeated"} for a in c.answers)
    assert [span[0] for span in scenes[1:]] == [span[1] for span in scenes[:-1]]
    assert Span(0, scenes[-1][1]).iou(Span(0, recipe.sampled(generated[0].video)[3])) > 0.999


def test_the_alternatives_choose_the_keyframes_that_we_do():
    vectors = np.random.default_rng(0).normal(size=(61, 16)).cumsum(axis=0) + 9
    *features, query = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    features, times = np.array(features), np.arange(60) / 3
    picks, entropy = recipe.keyframes_and_entropy(
        recipe.base_kernel(features, times), features @ query
    )
    [ours] = analyse([VideoQueries(features, times, query[None])])
    assert picks == sorted(frame for frame in ours.keyframes[0] if frame >= 0)
    assert entropy == pytest.approx(ours.entropy[0])


def test_the_speed_benchmark_writes_its_figures_and_chart(run, labels, tmp_path):
    arguments = f"--labels={labels}", f"--videos={tmp_path}", "--rounds=1"
    run("bench.speed", *arguments, "--parts", "stages")
    report = json.loads((tmp_path / "out" / "speed.json").read_text())["parts"]["stages"]
    assert len(report["ratios"]) == 6
    assert report["embedding"]["routes_unchanged"]["queries"] == 4
    assert (tmp_path / "out" / "speed.png").stat().st_size


def test_passes_are_spliced_at_the_times_that_are_given_for_them(tmp_path):
    video = write_clip(tmp_path / "v.mp4", [("brick", 1), ("hubble_deep_field", 1)])
    truths = spliced(video, {"idle": [0, 1], "passes": [[1, 2]]}, 0.3, tmp_path / "long.mp4")
    shown = pictures(source_of(str(tmp_path / "long.mp4")), 0, FrameSize(8, 8, "stretch"), 6)
    dark = runs_of(np.array([picture.mean() < 60 for picture in shown]))
    assert [(run.start / 6, run.stop / 6) for run in dark] == truths and len(truths) == 10


def test_the_image_calibration_is_reported_on_videos_outside_its_fit(run, tmp_path):
    for name in QUERIES:
        write_clip(tmp_path / f"{name}.mp4", [(name, 0.4)])
    table = run("bench.image", tmp_path, "--stills=1", has_out=False)
    plain, mirrored, *others = (line.split("|")[2:] for line in table.strip().splitlines()[2:])
    assert (plain[0], len(others)) == (" 4 ", 3)
    assert mirrored == plain


def test_the_calibration_is_reported_for_both_curves(run, tmp_path):
    names = ["brick", "coffee", "rocket", "coins"]
    for name in names:
        write_clip(tmp_path / f"{name}.mp4", [(name, 1)])
    (labels := tmp_path / "labels.txt").write_text("".join(f"{n} 0 1##{n}\n" for n in names))
    rows = "".join(f"{video}.mp4,{query}\n" for video, query in pairwise(names + names[:1]))
    (absent := tmp_path / "absent.csv").write_text(f"video,query\n{rows}")
    table = run("bench.calibration", labels, absent, f"--videos={tmp_path}", has_out=False)
    assert [line.split()[1] for line in table.splitlines()[2:4]] == ["refined", "similarity"]
