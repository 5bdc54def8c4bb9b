"""What a person would write instead: a frame a second through the encoder, and the best run.

It runs on its own, and imports nothing of dart-vtg:
    python -m bench.speed.script torch|onnx MODEL_FOLDER VIDEO QUERY [VIDEO QUERY ...]
"""

import json
import os
import sys
import time

import av
import numpy as np
from scipy.ndimage import gaussian_filter1d

_BATCH, _SIDE, _TOKENS = 16, 224, 64


class OnTorch:
    def __init__(self, folder):
        import torch
        from transformers import AutoModel, AutoTokenizer

        torch.set_grad_enabled(False)
        is_gpu = torch.cuda.is_available()
        dtype = torch.bfloat16 if is_gpu or torch.cpu._is_avx512_bf16_supported() else torch.float32
        self.model = AutoModel.from_pretrained(folder, dtype=dtype).to("cuda" if is_gpu else "cpu")
        self.tokenizer, self.tensor = AutoTokenizer.from_pretrained(folder), torch.from_numpy

    def frames(self, pixels):
        pixels = self.tensor(pixels).to(self.model.device, self.model.dtype)
        return self.model.get_image_features(pixels).pooler_output.float().cpu().numpy()

    def texts(self, texts):
        tokens = self.tokenizer(texts, padding="max_length", max_length=_TOKENS, truncation=True)
        ids = self.tensor(np.array(tokens.input_ids)).to(self.model.device)
        return self.model.get_text_features(ids).pooler_output.float().cpu().numpy()


class OnOnnxRuntime:
    def __init__(self, folder):
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        self.vision, self.text = (
            InferenceSession(f"{folder}/{n}.onnx") for n in ("vision", "text")
        )
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        self.tokenizer.enable_padding(length=_TOKENS)
        self.tokenizer.enable_truncation(_TOKENS)

    def frames(self, pixels):
        return self.vision.run(None, {"input": pixels})[-1]

    def texts(self, texts):
        ids = np.array([one.ids for one in self.tokenizer.encode_batch(texts)])
        return self.text.run(None, {"input": ids})[-1]


def export(model_folder, folder):
    """For ONNX Runtime. It is done once, and is not timed."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(
        model_folder, dtype=torch.float32, attn_implementation="eager"
    )
    AutoTokenizer.from_pretrained(model_folder).save_pretrained(folder)
    examples = {
        "vision": (model.vision_model, torch.zeros(2, 3, _SIDE, _SIDE)),
        "text": (model.text_model, torch.zeros(2, _TOKENS, dtype=torch.long)),
    }
    for name, (tower, example) in examples.items():
        options = {"input_names": ["input"], "dynamic_axes": {"input": {0: "n"}}, "dynamo": False}
        torch.onnx.export(tower, example, f"{folder}/{name}.onnx", **options)


def ground(encoder, pairs):
    videos = {video: _embed(encoder, video) for video in dict.fromkeys(v for v, _ in pairs)}
    queries = _unit(encoder.texts([query.lower() for _, query in pairs]))
    return [_span(videos[video] @ own) for (video, _), own in zip(pairs, queries, strict=True)]


def _embed(encoder, video):
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        frames = []
        for frame in container.decode(video=0):
            if frame.time >= len(frames) + 0.5 * bool(frames):
                frames.append(frame.to_ndarray(width=_SIDE, height=_SIDE, format="rgb24"))
    batches = (np.array(frames[n : n + _BATCH], np.float32) for n in range(0, len(frames), _BATCH))
    inputs = (np.ascontiguousarray(batch.transpose(0, 3, 1, 2)) / 127.5 - 1 for batch in batches)
    return _unit(np.concatenate(list(map(encoder.frames, inputs))))


def _unit(features):
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def _span(cosines):
    curve = gaussian_filter1d(cosines, 1, mode="nearest")
    level = np.clip(curve.mean() + 0.3 * curve.std(), curve.max() - 0.04, curve.max() - 0.01)
    sums = np.concatenate([[0], np.cumsum(curve - level)])
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[:stop].argmin()), stop


if __name__ == "__main__":
    runtime, folder, *words = sys.argv[1:]
    encoder = {"torch": OnTorch, "onnx": OnOnnxRuntime}[runtime](folder)
    encoder.frames(np.zeros((1, 3, _SIDE, _SIDE), np.float32))  # weights are read on first use
    start = time.perf_counter()
    spans = ground(encoder, list(zip(words[::2], words[1::2], strict=True)))
    print(json.dumps({"spans": spans, "seconds": time.perf_counter() - start}))
