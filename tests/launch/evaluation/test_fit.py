from dart_launch.evaluation import fitting
from dart_launch.evaluation.score_fitting import presumed_absent
from dart_vtg import Grounder
from dart_vtg.evaluation.scoring import Label
from tests.support.clips import write_numbered
from tests.support.command import assert_refused, run


def test_weights_are_chosen_on_some_videos_and_checked_on_the_others():
    labels, tried_on = [Label("", f"{n % 6}.mp4", "q", [], None, {}) for n in range(12)], []

    def overlaps(own, weights):
        if weights.get("model_weight") == 0.03:
            tried_on.extend(label.video for label in own)
        gain = 0.2 * (weights.get("level_share") == 0.5) + 0.001 * ("region_weight" in weights)
        return [0.3 + gain] * len(own)

    fit = fitting._fit(labels, overlaps)
    assert fit.weights == {"level_share": 0.5}
    assert fit.halves["checking"] == {"queries": 6, "before": 30, "after": 50}
    assert len(set(tried_on)) == 3


def test_a_query_is_presumed_absent_from_videos_with_other_words():
    said = {
        "a": "a man opens doors",
        "b": "a man opens a door",
        "c": "dogs bark",
        "d": "a man eats",
    }
    labels = [Label("", video, query, [], None, {}) for video, query in said.items()]
    assert [video for video, query in presumed_absent(labels) if query == said["a"]] == ["c", "d"]


def test_the_command_calibrates_scores_and_replaces_no_other_file(tiny, tmp_path):
    for seconds in (3, 4):
        write_numbered(tmp_path / f"v{seconds}.mp4", seconds)
    (labels := tmp_path / "labels.txt").write_text("v3 0 1##a\nv4 1 2##b\ngone 1 2##c\n")
    (absent := tmp_path / "absent.csv").write_text("video,query\nv3,b\nv4.mp4,a\n")
    done = run("fit", labels, videos=tmp_path, absent=absent, out=tmp_path / "fit.toml", **tiny)
    assert done.returncode == 3
    assert "checking half, 1 queries" in done.stdout
    assert "videos: gone" in done.stderr
    # A random encoder tells nothing, so its score of 1 must fall towards a half.
    with Grounder(config=tmp_path / "fit.toml", **tiny) as grounder:
        assert 0.3 < grounder.ground(tmp_path / "v3.mp4", "a").moments[0].score < 0.8
    assert_refused(run("fit", labels, videos=tmp_path, out=labels), "is not an unedited file")
