"""A model's skill reaches the answer. The encoder is random, so no span is its work."""

from statistics import fmean

import pytest

from bench.skill.__main__ import overlaps, simulated
from dart_vtg import Settings
from dart_vtg.evaluation.scoring import Label
from dart_vtg.video.timeline import Span
from tests.support import llava_replica, qwen3_vl
from tests.support.clips import write_numbered


@pytest.mark.parametrize(
    ("family", "route", "least"),
    [(llava_replica, "fast", 0.6), (llava_replica, "slow", 0.85), (qwen3_vl, "fast", 0.85)],
)
async def test_a_perfect_model_decides_the_span(tiny_clip, tmp_path, family, route, least):
    video = str(write_numbered(tmp_path / "v.mp4", 30, fps=3))
    events = [Span(0, 9), Span(6, 14), Span(13, 21), Span(22, 30)]
    labels = [Label(str(n), video, f"bars {n}", [event], 30, {}) for n, event in enumerate(events)]
    settings = Settings(encoder=tiny_clip, dtype="float32", route=route)
    async with simulated(settings, family) as grounder:
        rows = await overlaps(grounder, labels, seed=0)
    none, perfect = (fmean(row[name] for row in rows) for name in ("none", "perfect"))
    assert none < 0.4 < least < perfect
