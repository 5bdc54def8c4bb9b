import asyncio
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForImageTextToText

from dart_vtg.judges.backends.chat import frames_in
from tests.support.model_requests import FAST, SLOW, assert_same_answer, make_request
from tests.support.random_models import save_tiny_qwen


@pytest.fixture(scope="module", params=["llava", "qwen"])
def engine(request, load_transformers, tiny_llava, tmp_path_factory):
    is_llava = request.param == "llava"
    return load_transformers(
        tiny_llava if is_llava else save_tiny_qwen(tmp_path_factory.mktemp("q"))
    )


async def test_a_batch_gives_the_answers_of_one_at_a_time_and_all_parse(engine):
    cases = [
        (path, *make_request(engine.chat, path, range(n))) for path in (FAST, SLOW) for n in (1, 4)
    ]
    together = await asyncio.gather(*(engine.generate(request) for _, request, _ in cases))
    for (path, request, scene), answer in zip(cases, together, strict=True):
        assert_same_answer(answer, await engine.generate(request))
        assert path.read(answer, scene) is not None
        assert answer.prompt_tokens == len(engine.chat.expanded_token_ids(request.parts))


async def test_frames_stay_beside_their_times_whatever_the_template(engine):
    request, _ = make_request(engine.chat, FAST, [0, 1])
    before, between, _ = engine.chat.render(request.parts).split("<image>")
    assert "1.5 s" in before
    assert "3.0 s" in between


async def test_smolvlm_by_embeddings_equals_its_own_processor_and_forward_pass(load_transformers):
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    engine = load_transformers(name)
    request, _ = make_request(engine.chat, FAST, [0])
    answer = await engine.generate(replace(request, grammar=None, max_tokens=1))

    inputs = engine.chat.processor(
        text=engine.chat.render(request.parts),
        images=[frame.pixels for frame in frames_in(request.parts)],
        return_tensors="pt",
        **engine.chat.processor_options,
    )
    with torch.inference_mode():
        logits = AutoModelForImageTextToText.from_pretrained(name, dtype="float32")(**inputs).logits
    assert answer.tokens[0].probability == pytest.approx(
        logits[0, -1].softmax(0).max().item(), abs=1e-4
    )


async def test_a_frame_goes_through_the_tower_once(load_transformers, tiny_llava):
    engine, seen = load_transformers(tiny_llava), []
    tower = engine._model.model.vision_tower
    tower.register_forward_pre_hook(lambda _, arguments: seen.append(len(arguments[0])))
    requests = [make_request(engine.chat, FAST, seeds)[0] for seeds in ([0, 1], [1, 2], [2, 0, 3])]
    await asyncio.gather(*map(engine.generate, requests[:2]))
    await engine.generate(requests[2])
    assert sum(seen) == 4


async def test_cancelling_stops_the_generation(load_transformers, tiny_llava):
    engine, steps = load_transformers(tiny_llava), []
    engine._model.lm_head.register_forward_hook(lambda *_: steps.append(1))
    request, _ = make_request(engine.chat, FAST, [0])
    endless = replace(request, grammar="root ::= [xy] root", max_tokens=1900)
    task = asyncio.create_task(engine.generate(endless))
    while not steps:
        await asyncio.sleep(0.001)
    task.cancel()
    await engine.generate(request)
    assert len(steps) < 100
