"""The product's embed, analyse, pool and transformers stages, on random weights.

Answers have fixed lengths and frames are synthetic: this measures speed, and says nothing of
accuracy or of vLLM.
"""

import asyncio
import time
from typing import NamedTuple

import numpy as np
import torch
import transformers as hf

from dart_kernels import KernelSettings
from dart_vtg.judges.backends.chat import Chat
from dart_vtg.judges.backends.messages import Request
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.judges.keyframes.analyser import Analyser, WindowQuery
from dart_vtg.models.image_encoder import ImageEncoder
from dart_vtg.models.prompts import Prompts
from dart_vtg.runtime.batching import Compute
from dart_vtg.video.messages import Frame
from dart_vtg.video.timeline import Timeline
from tests.support.llava_replica import NARROW, REAL, Sizes, config_and_processor
from tests.support.random_models import TINY, small_tokenizer

QUERIES_PER_VIDEO, KEYFRAMES = 4, 12
KERNEL = KernelSettings(stop_ratio=0, max_keyframes=KEYFRAMES)
SMALL = TINY | {"num_hidden_layers": 2}


class Scale(NamedTuple):
    siglip: dict
    clip_text: dict
    llava: Sizes  # CLIP's tower is the same as LLaVA's
    frames: int
    videos: int
    recipe_videos: int
    answer_tokens: tuple[int, int]  # fast, slow


# The defaults of transformers' configurations are SigLIP base.
FULL = Scale(
    siglip={},
    clip_text={"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
    llava=REAL,
    frames=96,
    videos=16,
    recipe_videos=2,
    answer_tokens=(16, 128),
)
REHEARSAL = Scale(SMALL, SMALL, NARROW, 16, 2, 1, (2, 4))


def build(auto_class, config, device):
    with device.where:
        return auto_class.from_config(config, dtype=device.dtype).eval()


def encoders(scale, device):
    side = scale.llava.vision["image_size"]
    siglip = hf.SiglipConfig(text_config=scale.siglip, vision_config=scale.siglip)
    clip = hf.CLIPConfig(
        text_config=scale.clip_text, vision_config=scale.llava.vision | {"patch_size": 14}
    )
    clip_images = hf.CLIPImageProcessor(size={"shortest_edge": side}, crop_size=side)
    return [
        ImageEncoder(build(hf.AutoModel, config, device), images, small_tokenizer(), device, "")
        for config, images in [(siglip, hf.SiglipImageProcessor()), (clip, clip_images)]
    ]


def pictures(size, count):
    return np.random.default_rng(0).integers(0, 256, (count, size.height, size.width, 3), np.uint8)


class Contender:
    def __init__(self, encoder, engine, scale):
        self._encoder, self._engine, self._scale = encoder, engine, scale
        self._analyser = Analyser(encoder.device)
        self._scanned = pictures(encoder.frame_size, scale.frames)
        self._shown = pictures(engine.chat.frame_size, scale.frames)
        self._timeline = Timeline(np.arange(scale.frames) / 3, scale.frames / 3, 3)

    def requests(self, video, shares_frames):
        """A video's queries, half of them slow."""
        features = self._encoder.embed_runs([self._scanned])[:, 0]
        texts = [f"event {n} of {video}" for n in range(QUERIES_PER_VIDEO)]
        window = range(self._scale.frames)
        queries = self._encoder.embed_queries(texts)
        plans = self._analyser(
            [WindowQuery(features, self._timeline, window, q.feature, KERNEL) for q in queries]
        )
        for number, (text, plan) in enumerate(zip(texts, plans, strict=True)):
            parts, is_slow = [], number % 2
            for i, sample in enumerate(sorted(plan.keyframes), 1):
                key = f"{video if shares_frames else text}-{sample}"
                label = Prompts.frame.format(number=i, time=f"{sample / 3:.1f}")
                parts += [label, Frame(key, self._shown[sample])]
            parts.append(
                (Prompts.slow if is_slow else Prompts.fast).format(query=text, start=0, end=32)
            )
            yield Request(parts, None, self._scale.answer_tokens[is_slow], is_slow)

    async def batched(self, videos):
        requests = [request for video in videos for request in self.requests(video, True)]
        return await asyncio.gather(*map(self._engine.generate, requests))

    async def one_at_a_time(self, videos):
        return [
            await self._engine.generate(r) for video in videos for r in self.requests(video, False)
        ]


async def throughput(run, videos):
    await run(["warm-up"])
    start = time.perf_counter()
    answers = await run([f"video {n}" for n in range(videos)])  # on the host, so the device is done
    return {
        "queries": len(answers),
        "queries_per_second": len(answers) / (time.perf_counter() - start),
        "mean_prompt_tokens": float(np.mean([answer.prompt_tokens for answer in answers])),
        "mean_answer_tokens": float(np.mean([len(answer.tokens) for answer in answers])),
    }


async def measure(scale, device):
    torch.manual_seed(0)
    siglip, clip = encoders(scale, device)
    config, processor = config_and_processor(scale.llava, small_tokenizer())
    model, compute = build(hf.AutoModelForImageTextToText, config, device), Compute()
    ours, recipe = (
        Contender(
            encoder, TransformersEngine(model, Chat(config, processor, pooling), compute), scale
        )
        for encoder, pooling in [(siglip, 2), (clip, 1)]
    )
    pooled = await throughput(ours.batched, scale.videos)
    plain = await throughput(recipe.one_at_a_time, scale.recipe_videos)
    return {
        "what": "random weights, synthetic frames, fixed answer lengths, transformers back end",
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "pooled_and_batched": pooled,
        "papers_recipe": plain,
        "speedup": pooled["queries_per_second"] / plain["queries_per_second"],
        "peak_torch_bytes": torch.cuda.max_memory_allocated() if device.is_gpu else None,
    }
