"""How near the model stages come to this machine's matrix multiplication.

Work is counted as two operations for each weight and token. Attention is left out, so each share
is a lower bound.
"""

import asyncio
import time

import numpy as np
import torch

from bench.speed.workload import timed
from dart_vtg.judges.backends.loading import BackendLoader
from dart_vtg.judges.backends.messages import Request
from dart_vtg.models.loading import Loader
from dart_vtg.runtime.batching import Compute
from dart_vtg.video.messages import Frame

_FRAMES, _ANSWERS, _ANSWER_TOKENS = 16, 8, 32


def measure(workload):
    loader = Loader(workload.settings.changed(backend="transformers"))
    loader = Loader(loader.settings.changed(dtype=loader.device.dtype_name))  # all on torch
    encoder, backend = loader.load_encoder(), BackendLoader(loader).load(Compute())
    side = 8192 if loader.device.is_gpu else 2048
    matrix = torch.randn(side, side).to(loader.device.where, loader.device.dtype)
    peak = 2 * side**3 / min(timed(lambda: (matrix @ matrix.T)[0, 0].item())[0] for _ in range(10))

    pictures = _pictures(encoder.frame_size)
    seconds = min(timed(lambda: encoder.embed_runs([pictures]))[0] for _ in range(3))
    work = _FRAMES * _frame_work(encoder._model.config.vision_config, encoder.frame_size)
    stages = {"encoder": (seconds, work)} | asyncio.run(_model_stages(backend))
    figures = {
        name: {"seconds": round(seconds, 3), "share": round(work / seconds / peak, 2)}
        for name, (seconds, work) in stages.items()
    }
    return {"peak": {"gigaflops": round(peak / 1e9), **figures}}


async def _model_stages(backend):
    chat, text = backend.chat, backend.chat.config.get_text_config()
    frames = [Frame(str(n), pixels) for n, pixels in enumerate(_pictures(chat.frame_size))]

    async def seconds(parts, tokens=1, count=1):
        request = Request([*parts, "Describe this."], "root ::= [a-z ] root", tokens)
        start = time.perf_counter()
        answers = await asyncio.gather(*(backend.generate(request) for _ in range(count)))
        return time.perf_counter() - start, answers[0].prompt_tokens

    await seconds([frames[0]._replace(key="warm-up")])
    (with_tower, _), (prompt, tokens) = await seconds(frames), await seconds(frames)
    prompts, answers = [(await seconds(frames, n, _ANSWERS))[0] for n in (1, _ANSWER_TOKENS + 1)]
    size, shared = text.hidden_size, text.num_key_value_heads / text.num_attention_heads
    token_work = (
        2 * text.num_hidden_layers * size * ((2 + 2 * shared) * size + 3 * text.intermediate_size)
    )
    tower_work = _FRAMES * _frame_work(chat.config.vision_config, chat.frame_size)
    return {
        "vision tower": (with_tower - prompt, tower_work),
        "prompt": (prompt, tokens * token_work),
        "answers": (answers - prompts, _ANSWERS * _ANSWER_TOKENS * token_work),
    }


def _frame_work(config, size):
    width, patches = config.hidden_size, size.width * size.height // config.patch_size**2
    return (
        2 * patches * config.num_hidden_layers * width * (4 * width + 2 * config.intermediate_size)
    )


def _pictures(size):
    shape = _FRAMES, size.height, size.width, 3
    return list(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
