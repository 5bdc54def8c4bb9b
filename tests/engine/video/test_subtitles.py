import shutil

import pytest

from dart_vtg.video.messages import Source
from dart_vtg.video.sidecars import sidecars_of
from dart_vtg.video.subtitles import read_subtitles
from tests.support.clips import write_numbered
from tests.support.speech import LINES, with_text_track, write_subtitles


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("plain") / "plain.mp4", 9, fps=2)


@pytest.fixture
def video(plain, tmp_path):
    return shutil.copy(plain, tmp_path / "talk.mp4")


def read(video, language=None):
    source = Source(str(video), video.name)
    return read_subtitles(source, 0, sidecars_of(str(video)), language, lambda: None)


def rounded(cues):
    return [(round(start, 2), round(end, 2), text) for start, end, text in cues]


@pytest.mark.parametrize(
    "name",
    ["talk.srt", "TALK.VTT", "talk.ass", "talk.en.srt", "talk.mp4.srt", "talk.pt-BR.sdh.vtt"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_subtitles_are_found_and_read_as_people_save_them(video, name, encoding):
    path = write_subtitles(video.with_name(name), encoding=encoding, format_=name[-3:].lower())
    path.write_text(path.read_text(encoding), encoding, newline="\r\n")
    cues, warnings = read(video)
    assert (rounded(cues), warnings) == (LINES, [])


@pytest.mark.parametrize(
    "name",
    ["talk2.srt", "talk.part2.srt", "talk.en.forced.srt", "talk.chapters.vtt", "talk.de.srt"],
)
def test_other_videos_subtitles_and_partial_ones_are_passed_over(video, name):
    video.with_name("talk.de.mp4").touch()
    write_subtitles(video.with_name(name))
    assert read(video) == ([], [])


def test_english_is_preferred_unless_a_language_is_asked_for(video):
    for tag in ("ger", "en", "fr"):
        write_subtitles(video.with_name(f"talk.{tag}.srt"), [(0, 1, tag)])
    assert [read(video, asked).cues[0].text for asked in (None, "de", "ja")] == ["en", "ger", "en"]


def test_a_track_is_read_and_a_file_beside_it_comes_first(video):
    inside = with_text_track(video, video.with_name("inside.mkv"))
    assert rounded(read(inside).cues) == LINES
    write_subtitles(video.with_name("inside.en.srt"), [(0, 1, "mended")])
    assert read(inside).cues == [(0, 1, "mended")]


def test_markup_notes_and_cue_names_are_not_speech(video):
    video.with_suffix(".vtt").write_text(
        "WEBVTT\n\nNOTE a remark\n\nintro\n00:01.000 --> 00:02.000 align:start\n"
        "<v Ann>Fish &amp; <b>chips</b>,<00:01.500><c> please</c>\0\n\n"
        "outro\n00:03.000 --> 00:04.000\nBye\n"
    )
    assert read(video).cues == [(1, 2, "Fish & chips, please"), (3, 4, "Bye")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n00:00:01,000 --> 00:00:02,000\nd\xe9j\xe0\n".encode("cp1252"), "not UTF-8"),
        (b"only some notes", "holds no SubRip"),
    ],
)
def test_a_bad_file_is_named_and_the_next_one_used(video, content, cause):
    video.with_suffix(".srt").write_bytes(content)
    write_subtitles(video.with_suffix(".en.vtt"))
    cues, [warning] = read(video)
    assert rounded(cues) == LINES
    assert warning.startswith("talk.srt was not used")
    assert cause in warning


def test_a_link_to_another_folder_is_followed_only_beside_a_linked_video(video, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    video.with_suffix(".srt").symlink_to(write_subtitles(elsewhere / "private.srt"))
    cues, [warning] = read(video)
    assert (cues, "links to another folder" in warning) == ([], True)
    video.symlink_to(video.rename(elsewhere / "moved.mp4"))
    assert rounded(read(video).cues) == LINES
