"""Requests for back ends, and how their answers are compared."""

import numpy as np
import pytest

from dart_vtg.judges.backends.messages import Request
from dart_vtg.judges.paths.fast import FastPath
from dart_vtg.judges.paths.markup import MarkupPath
from dart_vtg.judges.paths.reading import Scene
from dart_vtg.video.messages import Frame
from dart_vtg.video.timeline import Span

FAST, SLOW = FastPath(), MarkupPath()


def noise_frame(chat, seed):
    size = chat.frame_size
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    pixels = coarse.repeat(size.height // 8, axis=0).repeat(size.width // 8, axis=1)
    return Frame(f"noise-{seed}", pixels)


def make_request(chat, path, seeds):
    """A request with a frame for each seed, and the scene to read its answer by."""
    scene = Scene([1.5 * (i + 1) for i in range(len(seeds))], Span(0, 12))
    parts = []
    for seconds, seed in zip(scene.times_seconds, seeds, strict=True):
        parts += [f"Frame at {seconds} s:", noise_frame(chat, seed)]
    budget = path.least_tokens(scene)
    request = Request(
        [*parts, "\nWhen is it red?"], path.grammar(scene, budget), budget, path.priority
    )
    return request, scene


def assert_same_answer(answer, expected):
    assert (answer.text, answer.prompt_tokens) == (expected.text, expected.prompt_tokens)
    probabilities = [token.probability for token in expected.tokens]
    assert [token.probability for token in answer.tokens] == pytest.approx(probabilities, abs=1e-4)
