"""How much of a language model's skill reaches the answer. The models are simulated."""

import argparse
import asyncio
import json
import tempfile
from itertools import groupby
from operator import attrgetter
from random import Random
from unittest.mock import patch

import numpy as np

from bench.labelled import labels_with_paths, markdown, spans
from bench.skill.models import BELIEF, MODELS, SimulatedModel
from dart_vtg import AsyncGrounder, Settings
from dart_vtg.judges.backends.loading import BackendLoader
from tests.support.llava_replica import config_and_processor


async def overlaps(labels, settings, seed):
    """Each query's IoU: with no model, with each simulated one, and of the good one by itself."""
    found, by_video = {}, attrgetter("video")

    async def ask(label, model):
        def best(span):
            return max(span.iou(truth) for truth in label.windows)

        plain = await grounder.ground(label.video, label.query, model_weight=0)
        found.setdefault("none", {})[label.id] = best(spans(plain)[0])
        belief = model(label.windows[0], plain.duration_seconds, Random(f"{seed} {label.id}"))
        BELIEF.set(belief)
        if model.__name__ == "good":
            found.setdefault("good_alone", {})[label.id] = best(belief.span)
        result = await grounder.ground(label.video, label.query)
        found.setdefault(model.__name__, {})[label.id] = best(spans(result)[0])

    # All but the weights is LLaVA's, so that the engine decides for itself how far to trust it.
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(BackendLoader, "_start", lambda _, chat, *__: SimulatedModel(chat)),
    ):
        for part in config_and_processor():
            part.save_pretrained(folder)
        async with AsyncGrounder(settings, model=folder, backend="transformers") as grounder:
            for _, own in groupby(sorted(labels, key=by_video), by_video):
                await asyncio.gather(*(ask(label, model) for label in own for model in MODELS))
    return {name: [own[label.id] for label in labels] for name, own in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="any file that `dart-vtg evaluate` reads")
    parser.add_argument("--videos", required=True, help="the folder of its videos")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    labels = labels_with_paths(options.labels, options.videos)
    found = asyncio.run(overlaps(labels, Settings.load(options.config), options.seed))
    means = {name: round(100 * float(np.mean(found[name])), 1) for name in sorted(found)}
    print(json.dumps(means) if options.json else markdown(["Simulated", "mIoU"], means.items()))


if __name__ == "__main__":
    main()
