import json
import subprocess
import sys

import huggingface_hub.constants
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dart_vtg import Grounder
from dart_vtg.errors import SettingsError
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.image_encoder import ImageEncoder
from dart_vtg.models.int8.encoder import Int8Encoder
from dart_vtg.models.int8.graph import _rounded
from dart_vtg.models.int8.keeping import kept
from dart_vtg.sample_clip import QUERIES, photograph

NAME = "google/siglip2-base-patch16-224"
ODD_TEXTS = ["A  cat\tsits\n\n<b>here</b> <eos> <pad>", " 猫が座る 🐈 3.14 ", "long " * 80]
SLOW_IMPORTS = {"torch", "transformers", "scipy", "lancedb", "pyarrow", "ray", "onnx"}


@pytest.fixture(scope="module")
def int8():
    return Int8Encoder(Checkpoint.find(NAME), Device(is_gpu=False))


@pytest.fixture(scope="module")
def exact():
    return ImageEncoder.load(Checkpoint.find(NAME), Device(False, "float32"))


@pytest.fixture(scope="module")
def pictures():
    return [np.asarray(photograph(name).resize((224, 224))) for name in list(QUERIES)[:4]]


def test_frames_regions_and_texts_are_near_those_of_transformers(int8, exact, pictures):
    texts = [*QUERIES.values(), *ODD_TEXTS]
    views, queries = zip(
        *((one.embed_runs([pictures]), one.embed_queries(texts)) for one in (int8, exact)),
        strict=True,
    )
    assert (views[0] * views[1]).sum(axis=-1).min() > 0.98
    assert [one.was_cut for one in queries[0]] == [one.was_cut for one in queries[1]]
    cosines = [
        v @ np.array([q.feature for q in own]).T for v, own in zip(views, queries, strict=True)
    ]
    assert np.corrcoef(cosines[0].ravel(), cosines[1].ravel())[0, 1] > 0.99


def test_a_feature_does_not_depend_on_its_batch(int8, pictures):
    assert (int8.embed_runs([pictures[:2]])[1] == int8.embed_runs([pictures[1:2]])[0]).all()


def test_texts_get_the_tokens_of_the_models_own_tokenizer(int8, exact):
    @settings(derandomize=True, deadline=None)
    @given(
        st.text(st.characters(codec="utf-8", exclude_characters="\t"))
        | st.from_regex(r"[a-z ]{40}", fullmatch=True)
    )
    def check(text):
        assert int8.token_ids(text) == exact._tokenizer.encode(text.lower())[:-1]

    check()
    assert [int8.token_ids(t) for t in ODD_TEXTS] == [
        exact._tokenizer.encode(text.lower())[:-1] for text in ODD_TEXTS
    ]


def test_no_two_neighbouring_products_overflow_16_bits():
    weights, _ = _rounded(np.random.default_rng(0).uniform(-1, 1, (200, 64)).astype(np.float32))
    pairs = weights.reshape(200, -1, 2)
    assert 255 * max(pairs.clip(0).sum(axis=2).max(), (-pairs).clip(0).sum(axis=2).max()) < 2**15


def test_a_conversion_that_cannot_be_kept_is_used_all_the_same(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "file"))
    assert kept(Checkpoint.find(NAME), "text.onnx", lambda: b"model") == b"model"
    assert "HF_ASSETS_CACHE" in caplog.text


def test_int8_is_refused_for_another_encoder(tiny_clip):
    with pytest.raises(SettingsError, match="SigLIP 2 base"):
        Grounder(encoder=tiny_clip, dtype="int8").describe()


@pytest.mark.parametrize("command", ["ground", "search"])
def test_a_second_query_imports_nothing_slow(command, clip, tmp_path):
    target = clip if command == "ground" else clip.parent
    code = (
        "import sys; from dart_launch.cli.main import main; assert not main(); "
        "print(*sys.modules, file=sys.stderr)"
    )
    for query in ("a rocket", "a cat"):
        words = [command, target, query, "--json", "--device=cpu", "--cache-dir", tmp_path]
        done = subprocess.run(
            [sys.executable, "-c", code, *words], capture_output=True, text=True, check=True
        )
    assert not SLOW_IMPORTS & set(done.stderr.split())
    best = json.loads(done.stdout.splitlines()[0])["moments"][0]
    assert (best["start_seconds"], best["end_seconds"]) == pytest.approx((3, 5), abs=0.4)
