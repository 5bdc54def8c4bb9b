"""Our prompts, as real vLLM expands them, against the preprocessing of TimeLens2's authors."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from qwen_vl_utils import process_vision_info, vision_process
from transformers import AutoProcessor

from dart_vtg import Grounder, Settings
from dart_vtg.errors import LimitError
from dart_vtg.judges.backends.loading import BackendLoader
from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.judges.native_video.reader import VideoReader
from dart_vtg.models.loading import Loader
from dart_vtg.query import Query
from dart_vtg.results import Route
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.pool import DecoderPool
from dart_vtg.video.reading import identify, scan
from dart_vtg.video.timeline import Timeline
from tests.support.clips import number_of, numbered_picture, write_numbered
from tests.support.model_requests import FAST, assert_same_answer, make_request
from tests.support.vllm_on_cpu import OPTIONS, cpu_plugin, vllm_serve

# grpo/configs/data/timelens2.json in github.com/MCG-NJU/TimeLens2
THEIR_PROMPT = (
    'You are given a video.\nTask: temporal retrieval.\nGiven the query: "a cat", return ALL time '
    "spans (in seconds) where the query is relevant.\nOutput format MUST be a JSON array of "
    "[start, end] pairs, e.g. [[0, 3.5], [10, 12]].\n"
)


def authors_inputs(model, video):
    """The calls of their training and evaluation. Gives the token ids and the frames."""
    limits = {"min_pixels": 32**2, "total_pixels": 12288 * 32**2}
    content = [{"type": "video"} | video | limits, {"type": "text", "text": THEIR_PROMPT}]
    messages, processor = (
        [{"role": "user", "content": content}],
        AutoProcessor.from_pretrained(model),
    )
    _, [(frames, metadata)], options = process_vision_info(
        messages, image_patch_size=16, return_video_kwargs=True, return_video_metadata=True
    )
    text = processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = processor(
        text=[text], videos=[frames], video_metadata=[metadata], do_resize=False, **options
    )
    return list(inputs["input_ids"][0]), frames.permute(0, 2, 3, 1).numpy()


def scanned(path, start, end):
    """A video, and a track of these seconds of it that has no features."""
    source = Source(str(path), path.name, from_seconds=start, to_seconds=end)
    *parts, _ = scan(source, FrameSize(32, 32, "stretch"))
    rows = [row for part in parts for row in zip(part.frame_ids, part.times_seconds, strict=True)]
    ids, times = zip(*((frame_id, time) for frame_id, own in rows for time in own), strict=True)
    timeline = Timeline(np.array(times), end, 3, (start, end))
    track = SimpleNamespace(timeline=timeline, frame_id=ids.__getitem__)
    return identify(Source(str(path), path.name)), track


@pytest.fixture(scope="module", params=["start", "an hour in"])
def case(request, tiny_qwen3, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "numbered.mp4"
    if request.param == "start":  # as they evaluate: frames taken out at a steady rate
        doubled = lambda picture: picture.repeat(2, axis=0)  # noqa: E731
        write_numbered(path, 6, fps=24, store=doubled)
        frames = [Image.fromarray(doubled(numbered_picture(12 * i))) for i in range(12)]
        video, seconds, slack = {"video": frames, "sample_fps": 2.0}, (0, 6), 4
    else:  # as they train: a file and a range
        write_numbered(path, 3610, fps=2)
        video = {"video": str(path), "fps": 2.0, "video_start": 3600.0, "video_end": 3605.5}
        seconds, slack = (3600, 3606), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vision_process, "get_video_reader_backend", lambda: "decord")
        token_ids, frames = authors_inputs(tiny_qwen3, video)
    return SimpleNamespace(
        scanned=scanned(path, *seconds),
        token_ids=token_ids,
        numbers=pytest.approx(list(map(number_of, frames)), abs=slack),  # a sixth of a second
        first_time=f"<{seconds[0]}.2 seconds>",
    )


@pytest.fixture(scope="module")
async def decoders():
    yield (pool := DecoderPool(1, 60))
    await pool.aclose()


@pytest.fixture(scope="module")
def load(tiny_qwen3, tiny_clip):
    def load(**options):
        settings = Settings(encoder=tiny_clip, device="cpu", dtype="float32", **options)
        with cpu_plugin():
            return BackendLoader(Loader(settings)).load(Compute())

    return load


@pytest.fixture(scope="module")
def reference(load, tiny_qwen3):
    return load(model=tiny_qwen3, backend="transformers")


@pytest.fixture(scope="module")
async def vllm(load, tiny_qwen3):
    options = OPTIONS | {"skip_mm_profiling": True}
    yield (backend := load(model=tiny_qwen3, backend="vllm", vllm_options=options))
    await backend.aclose()


@pytest.fixture(scope="module")
async def served(load, tiny_qwen3, tmp_path_factory):
    log = tmp_path_factory.mktemp("vllm") / "log"
    with vllm_serve(tiny_qwen3, "--trust-request-mm-kwargs", "--skip-mm-profiling", log=log) as url:
        yield (backend := load(base_url=url))
        await backend.aclose()


async def ask(backend, decoders, video, track, route=Route.SLOW, text="a cat", context=None):
    """The request that the reader makes, and the model's answer."""
    exchange = []

    async def generate(request):
        exchange.extend([request, await backend.generate(request)])
        return exchange[1]

    context = context or backend.context_tokens
    watched = SimpleNamespace(chat=backend.chat, context_tokens=context, generate=generate)
    query = Query("1", None, text, Settings(max_answer_tokens=64))
    window = range(len(track.timeline))
    await VideoReader(watched, decoders, StageClock()).read(video, track, query, window, route)
    return exchange


async def test_vllm_gets_the_authors_tokens_times_and_frames(
    vllm, reference, case, decoders, monkeypatch
):
    prompts, generate = [], vllm._engine.generate

    def watched(prompt, *arguments, **options):
        prompts.append(prompt["prompt_token_ids"])
        return generate(prompt, *arguments, **options)

    monkeypatch.setattr(vllm._engine, "generate", watched)
    request, answer = await ask(vllm, decoders, *case.scanned)
    assert prompts == [case.token_ids]
    assert f"user\n{case.first_time}<|vision_start|>" in vllm.chat.tokenizer.decode(prompts[0])
    assert list(map(number_of, request.parts[0].pixels)) == case.numbers
    assert_same_answer(answer, await reference.generate(request))


async def test_a_server_gets_the_authors_tokens_and_times(served, case, decoders):
    request, answer = await ask(served, decoders, *case.scanned)
    body = served._body(request, []) | {"return_token_ids": True}
    reply = await served._client.post("chat/completions", json=body)
    assert reply.json()["prompt_token_ids"] == case.token_ids
    assert answer.text.startswith("[")


async def test_keyframes_and_video_may_be_in_flight_together(vllm, reference, case, decoders):
    keyframes, _ = make_request(vllm.chat, FAST, [0, 1])
    video, _ = await ask(reference, decoders, *case.scanned)
    answers = (asyncio.gather(*map(one.generate, (keyframes, video))) for one in (vllm, reference))
    for answer, expected in zip(*await asyncio.gather(*answers), strict=True):
        assert_same_answer(answer, expected)


def test_vllm_keeps_room_for_our_frames_and_batches_for_throughput(vllm):
    info = vllm._engine.renderer.get_mm_processor().info
    assert info.get_max_image_tokens() == (512 // 32) ** 2
    assert info.get_max_video_tokens(2**20, {"video": 1}) == 12288
    assert vllm._engine.vllm_config.scheduler_config.max_num_batched_tokens > 2048


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    path = write_numbered(tmp_path_factory.mktemp("video") / "long.mp4", 130, fps=3)
    video, track = scanned(path, 0, 130)
    return video._replace(picture_size=(1000, 1000)), track


@pytest.mark.parametrize(("route", "pairs", "side"), [(Route.FAST, 64, 8), (Route.SLOW, 128, 9)])
async def test_the_route_sets_the_frames_and_their_tokens(
    reference, decoders, long_video, route, pairs, side
):
    silence = reference.chat.answer([], 0)
    silent = SimpleNamespace(chat=reference.chat, generate=lambda _: asyncio.sleep(0, silence))
    request, _ = await ask(silent, decoders, *long_video, route, context=2**15)
    assert request.parts[0].pixels.shape == (2 * pairs, 32 * side, 32 * side, 3)


async def test_a_short_context_gets_fewer_frames_or_a_refusal(reference, decoders, long_video):
    request, answer = await ask(reference, decoders, *long_video, context=1024)
    assert 512 < answer.prompt_tokens <= 1024 - request.max_tokens
    with pytest.raises(LimitError, match="context of 1024"):
        await ask(reference, decoders, *long_video, text="§" * 900, context=1024)


@pytest.fixture(scope="module")
def timelens(tiny_qwen3, unasked):
    with Grounder(**unasked | {"model": tiny_qwen3}, preset="timelens", frame_side=64) as grounder:
        yield grounder


def test_the_preset_shows_video_and_the_papers_method_still_keyframes(timelens, clip):
    options = {"transcripts": True, "max_answer_tokens": 64, "route": "fast"}
    native = timelens.ground(clip, "a cat", **options)
    assert f"<|video_pad|>{THEIR_PROMPT}" in native.transcript.prompt
    assert native.transcript.answer.startswith("[")
    assert native.keyframes
    paper = timelens.ground(clip, "a cat", method="paper", **options)
    assert paper.transcript.prompt.count("<|image_pad|>") == len(paper.keyframes)


@pytest.mark.parametrize("options", [{"top_k": 2}, {"every": True}], ids=str)
def test_each_of_the_models_spans_becomes_a_moment(timelens, tmp_path, monkeypatch, options):
    text = "[[3, 8.0], [20.0, 24]]"
    answer = Answer([Token(text, 1, [(text, 1)])], 0)
    monkeypatch.setattr(TransformersEngine, "generate", lambda *_: asyncio.sleep(0, answer))
    result = timelens.ground(write_numbered(tmp_path / "v.mp4", 30, fps=3), "bars", **options)
    spans = sorted(moment.span for moment in result.moments)
    assert spans == [pytest.approx(span, abs=0.4) for span in [(3, 8), (20, 24)]]
