from dart_launch.corpus import ground_corpus
from tests.support.corpus import read_results, write_manifest
from tests.support.speech import LINES, SPOKEN, WHISPER, subtitled, write_spoken, write_subtitles


def test_a_job_listens_on_ray_and_redoes_the_rows_of_edited_subtitles(quick, clip, tmp_path):
    garden, _ = SPOKEN
    write_spoken(tmp_path / "spoken.mp4", 5, {garden: 1})
    subtitled(clip, tmp_path)
    rows = [
        ("spoken.mp4", "full of yellow flowers", "Speech"),
        ("spoken.mp4", garden, ""),  # it must not depend on whether the other row came first
        ("talk.mp4", 'she says "so proud of you"', ""),
    ]
    manifest = write_manifest(tmp_path / "rows.csv", rows, ("video", "query", "evidence"))

    def job(**options):
        out = tmp_path / "out.jsonl"
        summary = ground_corpus(manifest, out, speech_model=WHISPER, **quick, **options)
        return summary.rows_to_do, [result["moments"][0] for result in read_results(out)]

    _, (heard, seen, read) = job(engines=1)
    assert (heard["text"], seen["evidence"], read["start_seconds"]) == (garden, "picture", 3.1)
    write_subtitles(tmp_path / "talk.srt", [(7, 8, LINES[1][2])])
    redone, (*_, read) = job()
    assert (redone, read["start_seconds"]) == (1, 7)
