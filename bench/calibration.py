"""Fits an encoder's calibration, and reports on it with each video left out of its own fit."""

import argparse
import asyncio
from itertools import product
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from bench.labelled import labels_with_paths, markdown
from dart_launch.corpus.manifest import read_manifest
from dart_vtg import AsyncGrounder, Settings
from dart_vtg.evaluation.calibrating import found_figures, logistic_weights
from dart_vtg.evidence.frames.calibration import FOLDER, Calibration
from dart_vtg.moments.intent import intent_of
from dart_vtg.moments.ranking import Ranker
from dart_vtg.query import VideoFile

METHODS = {"refined": "refined", "plain": "similarity"}
_SPAN_CONSTANTS = {
    "level_share": [0.5, 0.65, 0.8],
    "max_level_drop": [0.02, 0.03, 0.04],
    "smoothing_seconds": [0.5, 1, 2],
}
_PULL = 1e-4
_MOVING_SHARE = 0.75  # of the samples in labelled events count as plain movement


class Study:
    def __init__(self, grounder, labels, absent):
        self.grounder, self.labels = grounder, labels
        self.pairs = [(label.video, label.query) for label in labels] + absent
        self.videos = np.array([video for video, _ in self.pairs])
        self.is_present = np.arange(len(self.pairs)) < len(labels)

    async def prepare(self):
        self.evidence = (await self.grounder._pipeline.get()).evidence
        self.tracks = {}
        for video in np.unique(self.videos):
            known = await self.grounder._identify(VideoFile.of(str(video)))
            self.tracks[video] = await self.evidence.index(known)
        changes = []
        for label in self.labels:
            track = self.tracks[label.video]
            changes += [*track.changes[track.timeline.samples(label.windows[0])]]
        self.base = Calibration(
            (await self.evidence.calibration.get()).nonsense,
            scenes=self.scenes(),
            moving_distance=np.quantile(changes, 1 - _MOVING_SHARE),
        )
        _, commonness, _ = np.quantile(await self.terms(self.grounder.settings), 0.1, axis=0)
        self.base = self.base._replace(least_commonness=commonness)

    def scenes(self, *left_out):
        return np.array([own.scene for video, own in self.tracks.items() if video not in left_out])

    def calibration_for(self, video, query):
        """It knows neither this video nor the one that the query was written for."""
        sources = [label.video for label in self.labels if label.query == query]
        return self.base._replace(scenes=self.scenes(video, *sources))

    def use(self, calibration):
        async def get():
            return calibration

        self.evidence.calibration.get = get

    async def terms(self, settings):
        """For each pair, the calibration's terms at the peak of its curve."""
        rows = []
        for video, query in self.pairs:
            track, own = self.tracks[video], self.calibration_for(video, query)
            intent = intent_of(query)
            self.use(own)
            match = await self.evidence.score(track, intent.event, settings)
            peak = Ranker(settings, track, intent, match).smoothed(match.similarity).max()
            rows.append([peak, own.commonness(match.feature, track.scene), 1])
        return np.array(rows)

    def weights(self, terms, rows=slice(None)):
        return logistic_weights(terms[rows], self.is_present[rows], np.zeros(3), _PULL)

    async def held_out(self, name, terms):
        """The engine's own scores and IoUs, with weights and span constants from other videos."""
        weights = {video: self.weights(terms, self.videos != video) for video in self.tracks}
        grid = [
            dict(zip(_SPAN_CONSTANTS, own, strict=True))
            for own in product(*_SPAN_CONSTANTS.values())
        ]

        async def best(video, query, **options):
            self.use(self.calibration_for(video, query)._replace(**{name: weights[video]}))
            result = await self.grounder.ground(video, query, method=METHODS[name], **options)
            return result.moments[0]

        scores = np.array([(await best(*pair)).score for pair in self.pairs])
        tried = np.zeros((len(self.labels), len(grid)))
        for (row, label), (column, options) in product(enumerate(self.labels), enumerate(grid)):
            span = (await best(label.video, label.query, **options)).span
            tried[row, column] = max(map(span.iou, label.windows))
        videos = self.videos[self.is_present]
        chosen = [tried[videos != video].sum(axis=0).argmax() for video in videos]
        return scores, tried[np.arange(len(chosen)), chosen]

    def report(self, scores, overlaps):
        """Each figure with a 95% interval, from resampling the videos."""

        def figures(rows):
            own = found_figures(
                scores[rows], self.is_present[rows], self.grounder.settings.min_score
            )
            return [overlaps[rows[self.is_present[rows]]].mean(), *own.values()]

        groups = [np.flatnonzero(self.videos == video) for video in self.tracks]
        draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
        samples = [figures(np.concatenate([groups[i] for i in draw])) for draw in draws]
        table = [figures(np.arange(len(scores))), *np.percentile(samples, [2.5, 97.5], axis=0)]
        return ["{:.1f} ({:.0f} to {:.0f})".format(*own) for own in 100 * np.transpose(table)]


async def calibrate(settings, labels, absent):
    async with AsyncGrounder(settings, model_weight=0) as grounder:
        study, rows, weights = Study(grounder, labels, absent), [], {}
        await study.prepare()
        for name, method in METHODS.items():
            terms = await study.terms(settings.changed(method=method))
            weights[name] = study.weights(terms)
            rows.append([method, *study.report(*await study.held_out(name, terms))])
        return rows, (await grounder.describe()).encoder, study.base._replace(**weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="any file that `dart-vtg evaluate` reads")
    parser.add_argument("absent", help="a manifest of queries that their videos do not show")
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--save", action="store_true", help="make it the engine's own")
    options = parser.parse_args()
    absent = [
        (str((options.videos / row.video).absolute()), row.query)
        for row in read_manifest(options.absent, options.absent)
    ]
    labels = labels_with_paths(options.labels, options.videos)
    rows, encoder, calibration = asyncio.run(
        calibrate(Settings.load(options.config), labels, absent)
    )
    print(markdown(["Per cent", "mIoU", "Found", "Rejected", "Calibration error"], rows))
    if options.save:
        arrays = {name: np.array(own, np.float16) for name, own in calibration._asdict().items()}
        save_file(arrays, FOLDER / f"{Path(encoder).name}.safetensors")


if __name__ == "__main__":
    main()
