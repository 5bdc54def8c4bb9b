"""What a person would write instead: a frame a second through the encoder, and the best run."""

import av
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from transformers import AutoModel, AutoProcessor

from dart_vtg.video.timeline import Span

_BATCH = 16


class Script:
    def __init__(self, setup, device):
        options = {"revision": setup.encoder_revision}
        self.model = AutoModel.from_pretrained(setup.encoder, dtype=device.dtype, **options)
        self.model.to(device.where)
        self.processor = AutoProcessor.from_pretrained(setup.encoder, **options)

    @torch.inference_mode()
    def ground(self, pairs):
        videos = {video: self._embed(video) for video in dict.fromkeys(video for video, _ in pairs)}
        options = {"padding": "max_length", "max_length": 64, "truncation": True}
        texts = self.processor(text=[q.lower() for _, q in pairs], return_tensors="pt", **options)
        queries = _unit(self.model.get_text_features(**texts.to(self.model.device)))
        return [_span(videos[video] @ own) for (video, _), own in zip(pairs, queries, strict=True)]

    def _embed(self, video):
        with av.open(video) as container:
            container.streams.video[0].thread_type = "AUTO"
            frames = []
            for frame in container.decode(video=0):
                if frame.time >= len(frames) + 0.5 * bool(frames):
                    frames.append(frame.to_ndarray(width=224, height=224, format="rgb24"))
        batches = (
            self.processor(images=frames[start : start + _BATCH], return_tensors="pt")
            for start in range(0, len(frames), _BATCH)
        )
        where = self.model.device, self.model.dtype
        return np.concatenate(
            [_unit(self.model.get_image_features(**b.to(*where))) for b in batches]
        )


def _unit(output):
    return torch.nn.functional.normalize(output.pooler_output.float()).cpu().numpy()


def _span(cosines):
    curve = gaussian_filter1d(cosines, 1, mode="nearest")
    level = np.clip(curve.mean() + 0.3 * curve.std(), curve.max() - 0.04, curve.max() - 0.01)
    sums = np.concatenate([[0], np.cumsum(curve - level)])
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    return Span(int(sums[:stop].argmin()), stop)
