import numpy as np
import pytest
import torch
from PIL import Image

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.image_encoder import ImageEncoder
from dart_vtg.sample_clip import photograph


def load(dtype):
    checkpoint = Checkpoint.find("google/siglip2-base-patch16-224")
    return ImageEncoder.load(checkpoint, Device.choose("cpu", dtype))


@pytest.fixture(scope="module")
def encoder():
    return load("float32")


@pytest.fixture(scope="module")
def cat_in_a_corner():
    picture = photograph("brick").resize((224, 224))
    picture.paste(photograph("chelsea").resize((80, 80), Image.Resampling.BICUBIC), (144, 144))
    return np.asarray(picture)


def test_the_region_that_holds_a_thing_matches_it_better(encoder, cat_in_a_corner):
    [views], [cat] = encoder.embed_runs([[cat_in_a_corner]]), encoder.embed_queries(["a cat"])
    _, top_left, *_, bottom_right = views @ cat.feature
    assert bottom_right > top_left + 0.01


def test_tuned_layers_give_the_same_features(encoder, cat_in_a_corner):
    if Device.choose("cpu").dtype != torch.bfloat16:
        pytest.skip("the tuned layers need a CPU with bfloat16")
    tuned, plain = (one.embed_runs([[cat_in_a_corner]]) for one in (load("bfloat16"), encoder))
    assert (tuned * plain).sum(axis=-1).min() > 0.999
