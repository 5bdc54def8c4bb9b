"""How much of a language model's skill reaches the answer. The models are simulated."""

import argparse
import asyncio
import json
import tempfile
from contextlib import asynccontextmanager
from itertools import groupby
from operator import attrgetter
from random import Random
from statistics import fmean
from unittest.mock import patch

from bench.labelled import labels_with_paths, markdown, spans
from bench.skill.models import BELIEF, MODELS, SimulatedModel
from dart_vtg import AsyncGrounder, Settings
from dart_vtg.judges.backends.loading import BackendLoader
from tests.support import llava_replica, qwen3_vl


@asynccontextmanager
async def simulated(settings, family=llava_replica):
    """All but the weights is the family's, so that the engine decides how far to trust it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(BackendLoader, "_start", lambda _, chat, *__: SimulatedModel(chat)),
    ):
        for part in family.config_and_processor():
            part.save_pretrained(folder)
        # No simulated model looks at the pictures.
        options = {"model": folder, "backend": "transformers", "frame_side": 64}
        async with AsyncGrounder(settings, **options) as grounder:
            yield grounder


async def overlaps(grounder, labels, seed):
    """Each query's IoU: with no model, with each simulated one, and of the good one by itself."""

    async def ask(label):
        plain = await grounder.ground(label.video, label.query, model_weight=0)
        answers = {"none": spans(plain)[0]}
        for name, model in MODELS.items():
            chance = Random(f"{seed} {label.id}")
            BELIEF.set(belief := model(label.windows[0], plain.duration_seconds, chance))
            if name == "good":
                answers["good_alone"] = belief.span
            answers[name] = spans(await grounder.ground(label.video, label.query))[0]
        return {name: max(map(span.iou, label.windows)) for name, span in answers.items()}

    by_video = attrgetter("video")
    groups = groupby(sorted(labels, key=by_video), by_video)
    return [row for _, own in groups for row in await asyncio.gather(*map(ask, own))]


async def measure(options):
    labels = labels_with_paths(options.labels, options.videos)
    family = qwen3_vl if options.native_video else llava_replica
    async with simulated(Settings.load(options.config), family) as grounder:
        rows = [row for seed in options.seeds for row in await overlaps(grounder, labels, seed)]
    return {name: round(100 * fmean(row[name] for row in rows), 1) for name in rows[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="any file that `dart-vtg evaluate` reads")
    parser.add_argument("--videos", required=True, help="the folder of its videos")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="of the models' errors")
    parser.add_argument("--native-video", action="store_true", help="as Qwen3-VL, not as LLaVA")
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    means = asyncio.run(measure(options))
    print(json.dumps(means) if options.json else markdown(["Simulated", "mIoU"], means.items()))


if __name__ == "__main__":
    main()
