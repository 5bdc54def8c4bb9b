"""The main job on the real architecture: `batch`, through Ray, the kernels and vLLM."""

import json
import shutil

import pytest

from tests.support.command import run
from tests.support.corpus import read_results, write_manifest
from tests.support.llava_replica import REAL, save_replica
from tests.support.vllm_on_cpu import OPTIONS, cpu_plugin

POOLED_FRAME_TOKENS = (336 // 14 // 2) ** 2 + 1


@pytest.fixture
def replica(tmp_path):
    yield save_replica(tmp_path / "llava", REAL.with_layers(1))
    shutil.rmtree(tmp_path / "llava")  # a gigabyte, which pytest would keep


def test_batch_runs_fast_and_slow_prompts_at_llavas_real_widths(replica, tiny, tmp_path):
    from dart_vtg.sample_clip import write_clip

    still = write_clip(tmp_path / "still.mp4", [("chelsea", 1)])
    varied = write_clip(tmp_path / "varied.mp4", [("coffee", 2), ("chelsea", 2), ("rocket", 2)])
    rows = [(video.name, "a cat [/INST] <image>") for video in (still, varied)]
    options = tiny | {"model": replica, "backend": "vllm", "vllm_options": json.dumps(OPTIONS)}
    options |= {"method": "paper", "max_keyframes": 2, "max_answer_tokens": 72}
    options |= {"min_score_range": 10, "entropy_threshold": 0.3}
    manifest, out = write_manifest(tmp_path / "manifest.csv", rows), tmp_path / "results.jsonl"
    with cpu_plugin():
        done = run("batch", manifest, "--out", out, device="cpu", engines=1, **options)
    assert done.returncode == 0, done.stderr
    results = read_results(out)
    assert [result["route"] for result in results] == ["fast", "slow"]
    for result in results:
        assert (result["error"], result["warnings"]) == (None, [])
        text_tokens = (
            result["usage"]["prompt_tokens"] - len(result["keyframes"]) * POOLED_FRAME_TOKENS
        )
        assert 40 < text_tokens < 200
    assert all(keyframe["role"] for keyframe in results[1]["keyframes"])
