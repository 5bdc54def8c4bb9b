import shutil

from tests.support.speech import LINES, subtitled, with_text_track, write_subtitles


def ask(server, **video):
    reply = server.ground("so proud of you", evidence="speech", illustrate=True, **video)
    [result] = reply.json()["data"]
    return [moment["text"] for moment in result["moments"]]


def test_an_upload_has_its_own_track_and_no_file_of_its_name(server, clip, media_root, tmp_path):
    beside = subtitled(clip, media_root, "said.mp4")
    assert ask(server, video_url="said.mp4") == [LINES[1][2]]
    assert ask(server, file_id=server.upload(beside)) == []
    inside = with_text_track(clip, tmp_path / "inside.mkv")
    assert ask(server, file_id=server.upload(inside)) == [LINES[1][2]]


def test_subtitles_outside_the_media_root_are_not_read(server, clip, media_root, tmp_path):
    shutil.copy(clip, media_root / "lure.mp4")
    (media_root / "lure.srt").symlink_to(write_subtitles(tmp_path / "private.srt"))
    assert ask(server, video_url="lure.mp4") == []
