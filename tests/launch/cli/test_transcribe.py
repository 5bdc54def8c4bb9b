import csv

from tests.support.command import assert_refused, run
from tests.support.speech import LINES, subtitled


def test_words_are_shown_and_exported_as_text(clip, tmp_path):
    line = (1, 3, "=SUM(1) is [b]old, they said.")
    subtitled(clip, tmp_path, lines=[line, LINES[2]])
    assert run("transcribe", "talk.mp4", "--export", "all.csv", cwd=tmp_path).returncode == 0
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [
            "'=SUM(1) is old, they said.",
            LINES[2][2],
        ]
    done = run("search", ".", '"the dough"', "--export", "moments.csv", cwd=tmp_path)
    assert "Knead the flour" in done.stdout
    assert f'speech,"{LINES[2][2]}"' in (tmp_path / "moments.csv").read_text("utf-8")


def test_the_users_own_subtitles_are_never_replaced(clip, tmp_path):
    subtitled(clip, tmp_path)
    done = run("transcribe", "talk.mp4", "--export", "talk.srt", cwd=tmp_path)
    assert_refused(done, "exists and is not an unedited file")
