import tomllib

from dart_launch.evaluation import fitting
from dart_vtg.evaluation.scoring import Label
from tests.support.clips import write_numbered
from tests.support.command import assert_refused, run


def test_weights_are_chosen_on_some_videos_and_checked_on_the_others():
    labels, tried_on = [Label("", f"{n % 6}.mp4", "q", [], None, {}) for n in range(12)], []

    def overlaps(own, weights):
        if weights.get("model_weight") == 0.02:
            tried_on.extend(label.video for label in own)
        gain = 0.2 * (weights.get("edge_bonus") == 2) + 0.001 * ("region_weight" in weights)
        return [0.3 + gain] * len(own)

    fit = fitting._fit(labels, overlaps)
    assert fit.weights == {"edge_bonus": 2}
    assert fit.halves["checking"] == {"queries": 6, "before": 30, "after": 50}
    assert len(set(tried_on)) == 3


def test_the_command_writes_a_configuration_and_replaces_no_other_file(tiny, tmp_path):
    for seconds in (3, 4):
        write_numbered(tmp_path / f"v{seconds}.mp4", seconds)
    (labels := tmp_path / "labels.txt").write_text("v3 0 1##a\nv4 1 2##b\ngone 1 2##c\n")
    done = run("fit", labels, videos=tmp_path, out=tmp_path / "fit.toml", **tiny)
    assert done.returncode == 3
    assert "checking half, 1 queries" in done.stdout
    assert "videos: gone" in done.stderr
    assert set(tomllib.loads((tmp_path / "fit.toml").read_text())) <= set(fitting.CHOICES)
    assert_refused(run("fit", labels, videos=tmp_path, out=labels), "is not an unedited file")
