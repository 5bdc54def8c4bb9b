import json
import time

import av
import pytest

from dart_launch.evaluation import evaluate
from dart_launch.evaluation.label_files import LabelError, read_labels
from dart_vtg import Settings
from tests.support.clips import number_of, write_numbered
from tests.support.command import assert_refused, run
from tests.support.corpus import read_results


def write(path, content):
    is_lines = isinstance(content, list)
    text = "\n".join(map(json.dumps, content)) if is_lines else content
    path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return path


def result(video, query, *spans):
    moments = [{"start_seconds": start, "end_seconds": end} for start, end in spans]
    return {"id": "1", "video": video, "query": query, "moments": moments, "duration_seconds": 20}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("charades.txt", "\ufeffAB12 1.5 4.0##a door opens\r\n\r\n"),
        (
            "activitynet.json",
            {"AB12": {"duration": 9, "timestamps": [[1.5, 4]], "sentences": [" a door opens"]}},
        ),
        (
            "qv.jsonl",
            [
                {
                    "qid": 1,
                    "vid": "AB12",
                    "query": "a door opens",
                    "duration": 9,
                    "relevant_windows": [[1.5, 4]],
                }
            ],
        ),
        ("own.csv", "Video;Query;Start_Seconds;End_Seconds\nAB12;a door opens;1,500;4\n"),
        ("own.csv", "video;query;start_seconds;end_seconds\nAB12;a door opens;1.500;4.000\n"),
        ("own.txt", "video\tquery\tstart_seconds\tend_seconds\nAB12\ta door opens\t1,5\t4,000"),
        ("own.csv", 'video,query,"Start\nseconds",end_seconds\nAB12,a door opens,0:00:01.5,0:04'),
    ],
)
def test_each_published_layout_is_read(tmp_path, name, content):
    [label] = read_labels(write(tmp_path / name, content))
    assert label[:4] == ("1", "AB12", "a door opens", [(1.5, 4)])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "AB 1 2##x\nAB soon 2##y", "line 2 cannot be read: 'soon' is not a time"),
        ("a.json", {"AB": {"sentences": ["x"]}}, "video AB has no 'timestamps'"),
        ("a.json", "[1]", "no known layout"),
        ("a.csv", "video;query;start_seconds;end_seconds\nAB;x;1,5;3.600", "thousands or decimals"),
        ("a.csv", "video,query,start_seconds,end_seconds\nAB,x,1,2\nTotal,,1,2", "has no query"),
        ("a.csv", "video,query\nAB,x", "row 1 has no 'start_seconds'"),
        (
            "a.csv",
            "video\tquery\tstart_seconds\tend_seconds\nAB\tx\t1\t1,234",
            "thousands or decimals",
        ),
    ],
)
def test_an_unreadable_label_is_named(tmp_path, name, content, message):
    with pytest.raises(LabelError, match=message):
        read_labels(write(tmp_path / name, content))


def test_a_row_with_no_times_is_an_absent_event_only_where_that_is_allowed(tmp_path):
    path = write(tmp_path / "l.csv", "video,query,start_seconds,end_seconds\na,x,0,2\na,y,,")
    assert [label.windows for label in read_labels(path, allow_absent=True)] == [[(0, 2)], []]
    with pytest.raises(LabelError, match="row 2"):
        read_labels(path)


def test_predictions_are_paired_by_content_and_a_missing_one_scores_nothing(tmp_path):
    labels = "video,query,start_seconds,end_seconds,kind\n"
    labels += "a,x,0,10,simple\nb,x,0,10,simple\nc,y,0,10,complex"
    predictions = [result("clips/b.mp4", "x", (0, 5)), result("a.mp4", "x", (0, 10))]
    report = evaluate(
        write(tmp_path / "labels.csv", labels),
        predictions=write(tmp_path / "p.jsonl", predictions),
        split_by="Kind",
    )
    assert (report["queries"], report["failed"], report["failed_videos"]) == (3, 1, ["c"])
    assert (report["miou"], report["r1@0.7"], "map" in report) == (50, 33.33, False)
    assert report["splits"]["simple"]["intervals"]["miou"] == [50, 100]
    assert [report["baselines"][name]["miou"] for name in ("whole video", "first half")] == [
        50,
        100,
    ]


def test_a_video_of_the_same_name_in_another_folder_lends_no_prediction(tmp_path):
    labels = "video,query,start_seconds,end_seconds\nday1/cam.mp4,x,0,5\nday2/cam.mp4,x,0,5"
    predictions = write(tmp_path / "p.jsonl", [result("/shoot/day2/cam.mp4", "x", (0, 5))])
    report = evaluate(write(tmp_path / "labels.csv", labels), predictions=predictions)
    assert (report["miou"], report["failed_videos"]) == (50, ["day1/cam.mp4"])


@pytest.mark.parametrize(
    ("labelled", "predicted"),
    [
        (["clip.mp4", "clip.mov"], ["clip.mp4", "clip.mov"]),
        (["clip.mp4", "clip.mov"], ["/copies/clip.mp4", "/copies/clip.mov.mp4"]),
        (["cam.mp4", "day2/cam.mp4"], ["cam.mp4", "day2\\cam.mp4"]),
        (["v_a.mp4", "a.mp4"], ["v_a.mp4", "a.mp4"]),
        (["caf\u00e9", "b.avi"], ["cafe\u0301.mp4", "b.mp4"]),
    ],
)
def test_the_closest_name_is_paired_whatever_the_rows_order(tmp_path, labelled, predicted):
    rows = "video,query,start_seconds,end_seconds\n{},x,0,5\n{},x,10,15".format(*labelled)
    first = result(predicted[0], "x", (0, 5)) | {"id": "2"}
    second = result(predicted[1], "x", (10, 15))
    labels, path = write(tmp_path / "labels.csv", rows), tmp_path / "p.jsonl"
    assert evaluate(labels, predictions=write(path, [second, first]))["miou"] == 100
    assert evaluate(labels, predictions=write(path, [second]))["failed_videos"] == labelled[:1]


def test_many_labels_of_one_video_and_query_are_paired_by_id_in_linear_time(tmp_path):
    def cpu_seconds(count):
        labels = write(tmp_path / "l.txt", "".join(f"a {n} {n + 1}##x\n" for n in range(count)))
        rows = [result("a", "x", (n, n + 1)) | {"id": n + 1} for n in reversed(range(count))]
        began = time.thread_time()
        assert evaluate(labels, predictions=write(tmp_path / "p.jsonl", rows))["miou"] == 100
        return time.thread_time() - began

    assert cpu_seconds(10_000) < 50 * cpu_seconds(1000)


def test_an_id_is_paired_though_written_with_a_decimal_point(tmp_path):
    labels = write(tmp_path / "l.txt", "a 0 5##x")
    rows = [{"qid": 1.0, "pred_relevant_windows": [[0, 5]]}]
    assert evaluate(labels, predictions=write(tmp_path / "p.jsonl", rows))["miou"] == 100


def test_a_query_is_paired_though_an_editor_curled_its_quotes(tmp_path):
    row = {"video": "a.mp4", "query": "a dog\u2019s ball", "start_seconds": 1, "end_seconds": 2}
    labels = write(tmp_path / "labels.jsonl", [row])
    predictions = write(tmp_path / "found.jsonl", [result("a.mp4", "a dog's ball", (1, 2))])
    assert evaluate(labels, predictions=predictions)["miou"] == 100


def test_finding_no_occurrence_scores_nothing_but_is_no_failure(tmp_path):
    labels = write(tmp_path / "labels.txt", "a 1 2##a cat\n")
    nothing = result("a.mp4", "a cat") | {"duration_seconds": 9}
    report = evaluate(labels, predictions=write(tmp_path / "found.jsonl", [nothing]))
    assert (report["miou"], report["failed"], report["failed_videos"]) == (0, 0, [])


def test_labels_that_nothing_can_match_are_named(tmp_path):
    labels = write(tmp_path / "l.txt", "a 9 1##w\na -1 -1##x\na 3000 4000##y\na 0 25##z")
    predictions = write(tmp_path / "p.jsonl", [result("a", query, (0, 5)) for query in "wxyz"])
    done = run("evaluate", labels, "--predictions", predictions, "--json")
    assert json.loads(done.stdout)["impossible_labels"] == [
        "label 1 (a, 9 to 1 s) does not end after it starts",
        "label 2 (a, -1 to -1 s) has a negative time",
        "label 3 (a, 3000 to 4000 s) starts after the video's end at 20 s",
    ]
    assert "3 of the labels cannot be matched" in done.stderr


def test_the_engine_is_run_on_the_videos_and_its_predictions_score_the_same_again(tmp_path, tiny):
    (tmp_path / "part").mkdir()
    write_numbered(tmp_path / "part/AB12.mkv", 20)
    labels, out = (
        write(tmp_path / "l.txt", "v_AB12 0 20##bars\nGONE 0 1##bars"),
        tmp_path / "p.jsonl",
    )
    done = run("evaluate", labels, "--videos", tmp_path, "--out", out, "--json", **tiny)
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"], report["baselines"]["whole video"]["miou"]) == (
        3,
        1,
        100,
    )
    assert "GONE does not exist" in done.stderr
    assert 1 < len(read_results(out)[0]["moments"]) <= 10
    assert evaluate(labels, predictions=out) == report
    assert "blind: whole video" in run("evaluate", labels, "--predictions", out).stdout
    assert_refused(run("evaluate", labels), "--videos")


def test_another_video_is_put_in_front_and_the_labels_move_with_it(tiny, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    write_numbered(videos / "a.mp4", 2, fps=30)
    write_numbered(videos / "b.mkv", 0.5, fps=30, store=lambda picture: 255 - picture)
    (labels := tmp_path / "labels.txt").write_text("a 0 2##bars\nb 0 0.5##bars\ngone 0 1##bars\n")
    out, settings = tmp_path / "out.jsonl", Settings(**tiny, transcripts=True)
    report = evaluate(labels, settings, videos=videos, out=out, prepend_seconds=10)
    assert report["baselines"]["whole video"]["miou"] == pytest.approx(
        50 * (2 / 12 + 0.5 / 10.5), 0.01
    )
    assert (report["failed_videos"], report["paper"]["Table 2"]["miou"]) == (["gone"], 48.1)
    record = json.loads(out.read_text().splitlines()[0])
    assert "bars" in record["transcript"]["prompt"]
    with av.open(record["video"]) as container:
        numbers = [number_of(frame.to_ndarray(format="rgb24")) for frame in container.decode()]
    assert numbers[300:] == list(range(60))
    assert min(numbers[:300]) > 4000  # the other video, whose bars are inverted
    assert evaluate(labels, predictions=out, prepend_seconds=10)["miou"] == report["miou"]


def test_both_of_the_papers_rows_stand_beside_charades_sta(tmp_path):
    (labels := tmp_path / "labels.txt").write_text("a 0 2##bars\n")
    (predictions := tmp_path / "p.jsonl").write_text('{"id": 1, "pred_relevant_windows": [[0, 1]]}')
    paper = evaluate(labels, predictions=predictions)["paper"]
    assert {name: row["r1@0.5"] for name, row in paper.items()} == {
        "Table 1": 52.04,
        "Table 4": 53.17,
    }
