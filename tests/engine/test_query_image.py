"""Pictures as people have them are read as a viewer shows them."""

import io
import os

import numpy as np
import pytest
from PIL import ExifTags, Image

from dart_vtg import QueryImage
from dart_vtg.errors import LimitError, QueryError
from dart_vtg.sample_clip import photograph


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def distance(image, picture):
    return np.abs(QueryImage.of(image).pixels - np.asarray(picture.convert("RGB"), float)).mean()


@pytest.fixture(scope="module")
def cat():
    return photograph("chelsea").reduce(3)


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *(("RGB", format) for format in ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF")),
        *[("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("RGBA", "PNG")],
    ],
)
def test_every_format_and_colour_space_gives_the_same_picture(cat, mode, format):
    assert distance(saved(cat.convert(mode), format), cat) < 6


@pytest.mark.parametrize(
    ("white", "kind", "format"), [(65535, "<u2", "PNG"), (65535, ">u2", "TIFF"), (1, "f4", "TIFF")]
)
def test_deep_grey_levels_are_scaled_and_not_clipped(cat, white, kind, format):
    grey = cat.convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * white).astype(kind))
    assert distance(saved(deep, format), grey) < 1


def test_a_photograph_is_turned_as_its_exif_says_and_the_callers_own_is_untouched(cat):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    content = saved(cat.rotate(90, expand=True), "JPEG", exif=exif)
    opened = Image.open(io.BytesIO(content))
    assert max(distance(content, cat), distance(opened, cat)) < 6
    assert opened.size == (cat.height, cat.width)


@pytest.mark.parametrize(("ink", "ground"), [("navy", 255), ("white", 0)])
def test_a_logo_stands_out_from_what_is_put_behind_it(ink, ground):
    logo = Image.new("RGBA", (40, 40), (0, 255, 0, 0))
    logo.paste(ink, (10, 10, 30, 30))
    assert QueryImage.of(saved(logo, "PNG")).pixels[0, 0].tolist() == [ground] * 3


def test_an_image_is_known_by_its_pixels_and_named_by_its_file(cat, tmp_path):
    cat.save(path := tmp_path / "猫 no extension", "PNG")
    with Image.open(path) as opened, path.open("rb") as file:
        images = list(map(QueryImage.of, (path, opened, cat, file)))
    assert [image.name for image in images] == [str(path), str(path), "image", "image"]
    assert len({image.digest for image in images}) == 1
    assert QueryImage.of(cat.rotate(180)).digest != images[0].digest


def test_a_huge_picture_is_refused_unless_it_can_be_decoded_small():
    huge = Image.new("L", (9000, 8000))
    with pytest.raises(LimitError, match="64,000,000 pixels"):
        QueryImage.of(saved(huge, "PNG")[:100])  # by its header alone
    assert QueryImage.of(saved(huge, "JPEG")).pixels.shape == (683, 768, 3)


def test_what_is_no_picture_is_refused_with_its_cause(cat, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    with Image.open(io.BytesIO(saved(cat, "PNG"))) as closed:
        pass
    for image, cause in [
        (closed, "was closed"),
        (b"", "not a picture"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "save it as JPEG"),
        (saved(cat, "EPS"), "not a picture"),
        (saved(cat, "JPEG")[:1500], "truncated"),
        (tmp_path / "gone.png", "does not exist"),
        (pipe, "is not a file"),
        ("https://example.invalid/a.png", "download"),
        (np.asarray(cat), "not ndarray"),
        (Image.new("RGB", (0, 4)), "no pixels"),
    ]:
        with pytest.raises(QueryError, match=cause):
            QueryImage.of(image)
