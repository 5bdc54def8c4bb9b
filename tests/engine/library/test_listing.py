import pytest
from PIL import Image

from dart_vtg.library.listing import Listing, describe_left_out
from tests.support.clips import write_numbered


def test_text_and_photographs_are_ruled_out_but_no_video_is(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.JPG")
    (tmp_path / "clip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\ncaf\u00e9\n" * 200)
    write_numbered(tmp_path / "misnamed.jpg", 1, format="mp4")
    write_numbered(tmp_path / "misnamed.txt", 1, format="h264")
    (tmp_path / "grey.y4m").write_bytes(b"YUV4MPEG2 W64 H64 F1:1\nFRAME\n" + b"\x80" * 6144)
    listing = Listing.of(tmp_path)
    assert list(listing.versions) == ["grey.y4m", "misnamed.jpg", "misnamed.txt"]
    assert listing.left_out == ["clip.srt", "photo.JPG"]


def test_a_folder_goes_by_its_own_name_and_not_a_links(tmp_path):
    (tmp_path / "z/deep").mkdir(parents=True)
    (tmp_path / "z/deep/a.mp4").touch()
    (tmp_path / "a link").symlink_to("z/deep")
    assert list(Listing.of(tmp_path).versions) == ["z/deep/a.mp4"]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["b.xml", ".trash"], ".trash, b.xml"),
        ([*(f"{n}.JPG" for n in range(1200)), "a/.b", "c.txt"], "1,200 .jpg, 1 hidden, 1 .txt"),
    ],
)
def test_what_is_left_out_takes_one_line(paths, expected):
    assert describe_left_out("card", paths) == f"hidden or not video, under card: {expected}"
