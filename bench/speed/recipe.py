"""The alternatives, written with stock libraries. They share only our prompts and grammars.

A is the paper's recipe: decord, transformers, one query at a time, features reused in a video.
B sends the same keyframes and prompts as images to stock vLLM, all at once.
"""

from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor

from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.paths.fast import FastPath
from dart_vtg.judges.paths.markup import MarkupPath
from dart_vtg.judges.paths.reading import Scene
from dart_vtg.models.prompts import Prompts, time_label
from dart_vtg.video.timeline import Span

FPS, MAX_KEYFRAMES, MAX_TOKENS, SLOW_ABOVE = 3, 24, 512, 0.45


def sampled(path, side=None):
    """The frames at 3 a second, their numbers and times, and the reader."""
    import decord

    reader = decord.VideoReader(str(path), **({"width": side, "height": side} if side else {}))
    rate = reader.get_avg_fps()
    times = (np.arange(max(round(len(reader) / rate * FPS), 1)) + 0.5) / FPS
    numbers = np.minimum(times * rate, len(reader) - 1).astype(int)
    return reader.get_batch(numbers).asnumpy(), numbers, times, len(reader) / rate


def base_kernel(features, times):
    distances = np.maximum(2 - 2 * features @ features.T, 0)
    return np.exp(-distances / (2 * 0.5**2) - (times[:, None] - times) ** 2 / (2 * 2.0**2))


def keyframes_and_entropy(base, scores):
    spread = 0.1 * max(np.ptp(scores), 0.02)
    roots = np.sqrt(1 / (1 + np.exp((scores.max() - scores) / spread)))
    kernel = roots[:, None] * base * roots
    residuals, factor, picks = kernel.diagonal().copy(), np.zeros((MAX_KEYFRAMES, len(base))), []
    least = 0.05 * residuals.max()
    while len(picks) < MAX_KEYFRAMES and residuals[pick := int(residuals.argmax())] >= least:
        step = len(picks)
        factor[step] = (kernel[pick] - factor[:step, pick] @ factor[:step]) / residuals[pick] ** 0.5
        residuals -= factor[step] ** 2
        picks.append(pick)
    shares = np.linalg.eigvalsh(kernel).clip(1e-30) / kernel.trace()
    return sorted(picks), -(shares * np.log(shares)).sum() / np.log(max(len(base), 2))


class StockEncoder:
    def __init__(self, setup, device):
        self._device = device
        self._model = AutoModel.from_pretrained(setup.encoder, dtype=device.dtype).to(device.where)
        self._processor = AutoProcessor.from_pretrained(setup.encoder)
        self.video = lru_cache(8)(self._video)

    @torch.inference_mode()
    def _video(self, path):
        frames, numbers, times, seconds = sampled(path, self._model.config.vision_config.image_size)
        batches = np.split(frames, range(16, len(frames), 16))
        features = np.concatenate([self._features("image", images=list(one)) for one in batches])
        return features, base_kernel(features, times), numbers, times, seconds

    @torch.inference_mode()
    def text(self, query):
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True}
        return self._features("text", text=[query.lower()], **options)[0]

    def _features(self, kind, **content):
        inputs = self._processor(**content, return_tensors="pt")
        inputs = inputs.to(self._device.where, self._device.dtype)
        features = getattr(self._model, f"get_{kind}_features")(**inputs).pooler_output
        return torch.nn.functional.normalize(features.float(), dim=-1).cpu().numpy()


class Recipe:
    """What A and B have in common. `ground` gives a span, or None, for each (video, query)."""

    def __init__(self, setup, device):
        self.encoder = StockEncoder(setup, device)
        self.processor = AutoProcessor.from_pretrained(setup.model)
        # One tile a frame, as anyone who counted the tokens would choose.
        self.is_llava = hasattr(self.processor.image_processor, "image_grid_pinpoints")
        self.image_options = {"do_image_splitting": False, "size": {"longest_edge": 512}}
        self.side = 512
        if self.is_llava:
            self.image_options = {}
            self.side = self.processor.image_processor.crop_size["height"]

    def prepare(self, video, query):
        import decord

        features, base, numbers, times, seconds = self.encoder.video(video)
        picks, entropy = keyframes_and_entropy(base, features @ self.encoder.text(query))
        reader = decord.VideoReader(str(video), width=self.side, height=self.side)
        images = list(map(Image.fromarray, reader.get_batch(numbers[picks]).asnumpy()))
        is_slow, scene = entropy > SLOW_ABOVE, Scene(times[picks].tolist(), Span(0, seconds))
        path, question = (MarkupPath(), Prompts.slow) if is_slow else (FastPath(), Prompts.fast)
        labels = (
            Prompts.frame.format(number=number, time=time_label(time))
            for number, time in enumerate(scene.times_seconds, 1)
        )
        lines = [f"{label}{self.processor.image_token}" for label in labels]
        lines.append(question.format(query=query, start=time_label(0), end=time_label(seconds)))
        turn = {"role": "user", "content": [{"type": "text", "text": "\n".join(lines)}]}
        prompt = self.processor.apply_chat_template([turn], add_generation_prompt=True)

        def read(text):
            reading = path.read(Answer([Token(c, 1, [(c, 1)]) for c in text], 0), scene)
            return reading and reading.span

        return prompt, images, path.grammar(scene, MAX_TOKENS), read


class OneAtATime(Recipe):
    def __init__(self, setup, device):
        import xgrammar

        super().__init__(setup, device)
        model = AutoModelForImageTextToText.from_pretrained(setup.model, dtype=device.dtype)
        self._model = model.to(device.where)
        size = model.get_output_embeddings().out_features
        tokens = xgrammar.TokenizerInfo.from_huggingface(self.processor.tokenizer, vocab_size=size)
        self._grammars = xgrammar.GrammarCompiler(tokens)

    def ground(self, pairs):
        return [self._answer(*self.prepare(*pair)) for pair in pairs]

    def _answer(self, prompt, images, grammar, read):
        from xgrammar.contrib.hf import LogitsProcessor

        inputs = self.processor(
            text=prompt, images=images, return_tensors="pt", **self.image_options
        )
        [output] = self._model.generate(
            **inputs.to(self._model.device, self._model.dtype),
            logits_processor=[LogitsProcessor(self._grammars.compile_grammar(grammar))],
            max_new_tokens=MAX_TOKENS,
            eos_token_id=self.processor.tokenizer.eos_token_id,
            do_sample=False,
        )
        answer = output[inputs["input_ids"].shape[1] :]
        return read(self.processor.decode(answer, skip_special_tokens=True))


class StockVllm(Recipe):
    def __init__(self, setup, device, options):
        from vllm import LLM

        super().__init__(setup, device)
        self._engine = LLM(
            setup.model,
            dtype=device.dtype_name,
            limit_mm_per_prompt={"image": MAX_KEYFRAMES, "video": 0},
            mm_processor_kwargs=self.image_options,
            **options,
        )

    def ground(self, pairs):
        from vllm import SamplingParams
        from vllm.sampling_params import StructuredOutputsParams

        prompts, images, grammars, readers = zip(*(self.prepare(*p) for p in pairs), strict=True)
        requests = [
            {"prompt": prompt, "multi_modal_data": {"image": own}}
            for prompt, own in zip(prompts, images, strict=True)
        ]
        greedy = {"temperature": 0, "max_tokens": MAX_TOKENS}
        sampling = [
            SamplingParams(**greedy, structured_outputs=StructuredOutputsParams(grammar=grammar))
            for grammar in grammars
        ]
        outputs = self._engine.generate(requests, sampling, use_tqdm=False)
        return [read(one.outputs[0].text) for read, one in zip(readers, outputs, strict=True)]
