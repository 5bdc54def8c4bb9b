import json
import re
import shutil
import subprocess
import sys

import pytest
from rich.console import Console

from dart_launch.cli.table import results_table
from dart_vtg import Grounding, Moment, Settings
from dart_vtg.sample_clip import photograph
from dart_vtg.settings import flag
from dart_vtg.video.timeline import clock
from tests.support.command import assert_refused, run
from tests.support.results import found_in


def test_json_lines_alone_go_to_stdout_and_a_bad_query_spares_the_rest(tiny, clip, tmp_path):
    shutil.copy(clip, tmp_path / "-a: 猫.mp4")
    done = run(
        "ground", "--json", "--", "-a: 猫.mp4", "a cat", "", "-1 rocket", cwd=tmp_path, **tiny
    )
    good, bad, last = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 3
    assert (good["video"], good["error"], last["query"]) == ("-a: 猫.mp4", None, "-1 rocket")
    assert (bad["error"]["code"], bad["moments"]) == ("invalid_query", [])
    models, error = done.stderr.splitlines()
    assert all(
        word in models for word in (tiny["model"], tiny["encoder"], "transformers", "float32")
    )
    assert error.startswith("error: query 2: the query is empty")


def test_an_image_is_named_in_the_table_and_in_every_output(tiny, clip, tmp_path):
    photograph("chelsea").save(tmp_path / "[red]猫.png")
    outputs = {"export": "a.srt", "report": "a.html", "clips": "clips", "min_score": 0}
    done = run("ground", clip, image="[red]猫.png", cwd=tmp_path, **outputs, **tiny)
    assert done.returncode == 0, done.stderr
    assert "[red]猫.png" in done.stdout
    assert "[red]猫.png" in (tmp_path / "a.srt").read_text()
    assert "data:image/jpeg" in (tmp_path / "a.html").read_text()
    assert ["猫" in path.name for path in (tmp_path / "clips").iterdir()] == [True]


def test_the_table_shows_the_query(tiny, clip):
    done = run("ground", clip, "[red]a cat", **tiny)
    assert done.returncode == 0
    assert "[red]a cat" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone\n.mp4", "a", "b"], "does not exist"),
        ([__file__, "a cat"], "is not a video"),
        (["CLIP", ""], "query is empty"),
        (["CLIP", "x" * 2001], "limit of 2,000"),
        (["CLIP"], "say what to look for"),
        (["CLIP", "--image", "gone.png"], "gone.png does not exist"),
        (["CLIP", "a cat", "--image", "a.png", "--image", "b.png"], "one --image"),
        (["CLIP", "a cat", "--colour"], "--colour"),
        (["CLIP", "a cat", "--top-k", "0"], "--top-k"),
        (["CLIP", "a cat", "--config", "gone.toml"], "gone.toml"),
        (["CLIP", "a cat", "--max-video-seconds", "5"], "limit of 5 s"),
        (["CLIP", "a cat", "--encoder", "./no/such/folder"], "./no/such/folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(clip, arguments, cause):
    assert_refused(run("ground", *(clip if a == "CLIP" else a for a in arguments)), cause)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from dart_launch.cli.main import main; sys.argv[1:] = ['ground', '--help'];"
        "main(); assert not {'torch', 'transformers', 'av', 'scipy', 'ray'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--preset" in done.stdout


def test_the_timeline_marks_the_moment_and_guesses_show_as_not_found():
    moments = [Moment(start_seconds=5, end_seconds=10, score=0.9)]
    found = Grounding(
        id="1", video="v", query="a\x1b[2J", duration_seconds=20, found=True, moments=moments
    )
    console = Console(width=80, record=True)
    console.print(
        results_table([found, found.model_copy(update={"found": False})], ascii_only=True)
    )
    *_, first, second = console.export_text().splitlines()
    assert first.split() == ["a\\x1b[2J", "0:05.0", "0:10.0", "0.90", ".....#####.........."]
    assert second.split()[1:] == ["not", "found"]


def test_the_table_marks_an_unsure_moment_and_offers_none_below_the_minimum():
    result = found_in("v", *((n, n + 1) for n in range(0, 14, 2)), duration=20)
    console = Console(width=80, record=True)
    console.print(results_table([result.model_copy(update={"min_score": 0.45})], ascii_only=True))
    scores = re.findall(r" (0\.\d\d(?: unsure)?)", console.export_text())
    assert scores[:3] + scores[4:] == ["0.90", "0.80", "0.70", "0.50 unsure"]


@pytest.mark.parametrize(("seconds", "text"), [(59.97, "1:00.0"), (3725.5, "1:02:05.5")])
def test_times_read_as_on_a_player(seconds, text):
    assert clock(seconds) == text


def test_help_is_short_and_help_all_lists_every_option():
    short, whole = (
        set(re.findall(r"--[a-z-]+", run("ground", asked).stdout))
        for asked in ("--help", "--help-all")
    )
    assert 10 < len(short) <= 28
    assert whole >= set(map(flag, Settings.model_fields))
