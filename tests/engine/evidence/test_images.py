"""Images as queries, with the default encoder, on clips with known answers."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageOps

from dart_vtg import Grounder
from dart_vtg.errors import QueryError
from dart_vtg.evidence.images.views import without_bars
from dart_vtg.sample_clip import panned, photograph, write_clip
from dart_vtg.video.timeline import Span


@pytest.fixture(scope="module")
def grounder():
    with Grounder(preset="small") as grounder:
        yield grounder


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    scenes = [("chelsea", 2), ("rocket", 3), ("chelsea", 2), ("coffee", 2)]
    return write_clip(tmp_path_factory.mktemp("folder") / "clip.mp4", scenes)


def still(name):
    return Image.fromarray(list(panned(photograph(name), 7))[3])


def starts(result):
    return sorted(round(moment.start_seconds) for moment in result.found_moments)


@pytest.mark.parametrize(
    "edit",
    [
        lambda picture: picture,
        ImageOps.mirror,
        lambda picture: ImageOps.mirror(picture.crop((110, 30, 400, 240))),
        lambda picture: ImageOps.pad(picture, (480, 1040)),
    ],
    ids=["plain", "mirrored", "cropped and mirrored", "on an upright screen"],
)
def test_a_still_finds_its_shot(grounder, video, edit):
    result = grounder.ground(video, edit(still("rocket")))
    [moment], [keyframe] = result.moments, result.keyframes
    assert moment.span.iou(Span(2, 5)) > 0.8
    assert 2 < keyframe.time_seconds < 5
    assert (result.found, moment.is_unsure, result.warnings) == (True, False, [])


def test_a_picture_of_something_else_is_not_found_and_spares_the_rest(grounder, video):
    asked = [photograph("astronaut"), photograph("coins"), Image.new("RGB", (0, 0)), "a rocket"]
    results = grounder.ground_many((video, one) for one in asked)
    assert [one.found for one in results] == [False, False, False, True]
    assert [one.error and one.error.code for one in results] == [None, None, "invalid_query", None]
    assert [(one.query, one.image) for one in results[2:]] == [("image",) * 2, ("a rocket", None)]


def test_every_return_of_a_shot_is_found_and_a_range_leaves_one(grounder, video):
    cat = photograph("chelsea")
    assert starts(grounder.ground(video, cat, every=True)) == [0, 5]
    assert starts(grounder.ground(video, cat, every=True, from_seconds=3)) == [5]
    spans = sorted(one.span for one in grounder.ground(video, cat, top_k=9).moments)
    assert len(spans) > 2
    assert all(one.end_seconds < other.start_seconds for one, other in pairwise(spans))


def test_beside_a_text_both_must_match(grounder, video):
    texts = ["an animal", "the cat after the rocket", "a rocket"]
    pairs = [(video, text) for text in texts]
    animal, later, rocket = grounder.ground_many(pairs, image=still("chelsea"))
    assert (starts(animal) in ([0], [5]), starts(later), rocket.found) == (True, [5], False)
    assert (later.query, later.label) == (texts[1], f"image + {texts[1]}")
    assert not grounder.ground(video, "a cat", image=still("astronaut")).found


def test_search_ranks_the_stills_video_first(grounder, video):
    write_clip(video.with_name("other.mp4"), [("brick", 1), ("astronaut", 2)])
    best, other = grounder.search(video.parent, ImageOps.mirror(still("astronaut")))
    assert (best.video, starts(best)) == (str(video.with_name("other.mp4")), [1])
    assert not other.found
    assert max(grounder.illustrate(best.video, best).similarity) > 0.9


@pytest.mark.parametrize("method", ["refined", "paper"])
def test_the_language_model_is_not_asked_and_another_encoder_warns(tiny, video, method):
    with closing(Grounder(**tiny, method=method)) as grounder:
        for result in grounder.ground_many([(video, " "), (video, "a cat")], image=still("coins")):
            assert (result.error, result.usage.prompt_tokens) == (None, 0)
            assert any("no calibration for images" in one for one in result.warnings)


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        (Image.new("RGB", (4, 4)), {}, "only one"),
        ("", {"evidence": "both"}, "needs words"),
        ("hello", {"evidence": "speech"}, "use both"),
    ],
)
def test_an_image_that_would_be_passed_over_is_refused(grounder, video, query, options, cause):
    with pytest.raises(QueryError, match=cause):
        grounder.ground(video, query, image=Image.new("RGB", (4, 4)), **options)


@pytest.mark.parametrize("colour", ["black", "white"])
def test_bars_are_trimmed_and_a_blank_picture_is_left(colour):
    cat = photograph("chelsea")
    framed = ImageOps.expand(cat, (7, 90, 0, 60), colour)
    assert np.array_equal(without_bars(np.asarray(framed)), cat)
    assert without_bars(np.asarray(Image.new("RGB", (5, 4), colour))).shape == (4, 5, 3)
