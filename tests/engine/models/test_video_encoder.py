import numpy as np
import pytest
import torch
from transformers import AutoProcessor

from dart_vtg import Grounder
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.sample_clip import photograph, write_clip

NAME = "google/embeddinggemma-2"


@pytest.fixture(scope="module")
def grounder():
    with Grounder(encoder=NAME, sample_fps=0.5, method="similarity") as grounder:
        yield grounder


def test_a_clips_feature_is_that_of_the_models_own_pass(grounder):
    encoder = grounder._engine._pipeline.if_ready.evidence._encoder
    size = encoder.frame_size.width, encoder.frame_size.height
    clip = np.stack([photograph(name).resize(size) for name in ("coffee", "chelsea")])
    processor = Checkpoint.find(NAME).load(AutoProcessor)
    options = {"do_sample_frames": False, "max_soft_tokens": 70}
    inputs = processor(text="<|video|>", videos=[clip], videos_kwargs=options, return_tensors="pt")
    with torch.inference_mode():
        states = encoder._model(**inputs.to(encoder.device.where)).last_hidden_state
    expected = torch.nn.functional.normalize(states.float().mean(dim=1))[0]
    assert (encoder.embed_runs([clip])[:, 0] @ expected.float().cpu().numpy()).min() > 0.999


def test_it_finds_a_scene_and_says_that_it_has_no_calibration(grounder, tmp_path):
    video = write_clip(tmp_path / "clip.mp4", [("brick", 4), ("rocket", 4)])
    result = grounder.ground(video, "a rocket stands on its launch pad")
    assert result.found and result.moments[0].span in [(2, 8), (4, 8)]  # a clip may span the cut
    assert "no calibration" in result.warnings[0]
