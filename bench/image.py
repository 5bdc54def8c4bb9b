"""Fits the calibration for images on half of some videos, and reports on the other half."""

import argparse
import asyncio
import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from safetensors.numpy import save_file

from bench.labelled import markdown
from dart_vtg import AsyncGrounder, QueryImage, Settings, VideoFile
from dart_vtg.evaluation.calibrating import logistic_weights
from dart_vtg.evidence.frames.calibration import commonness
from dart_vtg.evidence.images.calibration import FOLDER, ImageCalibration
from dart_vtg.evidence.images.matching import likeness
from dart_vtg.moments.shots import alike_moments
from dart_vtg.results import SURE_SCORE
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.names import has_video_suffix
from dart_vtg.video.playback import frame_at, source_of

# It keeps the slopes gentle, which leaves room for another precision and for sparser tracks.
_PULL = 0.002
_LEAST_COMMONNESS_QUANTILE = 0.05


def cropped(picture, random):
    width, height = (round(side * random.uniform(0.5, 0.8)) for side in picture.size)
    left, top = random.integers(picture.width - width), random.integers(picture.height - height)
    return picture.crop((left, top, left + width, top + height))


def recompressed(picture, _):
    ImageOps.contain(picture, (256, 256)).save(file := io.BytesIO(), "JPEG", quality=25)
    return Image.open(file)


def with_bars(picture, _):
    return ImageOps.pad(picture, (720, 1280) if picture.width > picture.height else (1280, 720))


EDITS = {
    "Plain": lambda picture, _: picture,
    "Mirrored": lambda picture, _: ImageOps.mirror(picture),
    "Cropped to 50-80% a side": cropped,
    "256 pixels, JPEG quality 25": recompressed,
    "With black bars": with_bars,
}
_PHOTOGRAPH = "Another photograph of the kind"


class Case(NamedTuple):
    edit: str
    video: Path
    seconds: float | None  # from which the still was taken
    views: np.ndarray


def still(video, seconds):
    """The frame on screen then, which is seldom one that was embedded."""
    shown = frame_at(source_of(str(video)), seconds)
    size = FrameSize(*shown.display.upright_size(shown.frame), "stretch")
    return Image.fromarray(shown.display.render(shown.frame, size))


async def cases_of(images, tracks, count, photographs):
    random, cases = np.random.default_rng(0), []

    async def add(edit, video, seconds, picture):
        cases.append(Case(edit, video, seconds, await images.features(QueryImage.of(picture))))

    for video, track in tracks.items():
        for seconds in random.uniform(0, track.timeline.times_seconds[-1], count):
            picture = still(video, seconds)
            for name, edit in EDITS.items():
                await add(name, video, seconds, edit(picture, random))
    for video, picture in photographs:
        await add(_PHOTOGRAPH, video, None, picture)
    return cases


def fitted(card, tracks, cases):
    """On stills alone. The videos of `tracks` stand for all others."""
    rows, rivals = [], []
    for case in (one for one in cases if one.video in tracks and one.seconds is not None):
        peaks = {}
        for video, track in tracks.items():
            # As in use, the calibration knows neither this video nor the still's.
            scenes = [own.scene for v, own in tracks.items() if v not in {video, case.video}]
            products = (track.entry.features @ case.views.T).max(axis=0)
            common = commonness(np.array(scenes), case.views[products.argmax()], track.scene)
            peaks[video] = products.max()
            rows.append([peaks[video], common, video == case.video])
        rivals += [peaks.pop(case.video), max(peaks.values())]
    cosines, common, is_own = np.transpose(rows)
    least = np.quantile(common, _LEAST_COMMONNESS_QUANTILE)
    return ImageCalibration(
        card,
        alike=regression(cosines - common.clip(least), is_own.astype(bool)),
        # A still's own video against the most alike other one.
        same=regression(np.array(rivals), np.resize([True, False], len(rivals))),
        scenes=np.array([track.scene for track in tracks.values()]),
        least_commonness=least,
    )


def regression(values, is_present):
    """A slope and an offset. The offset's term is so large that the pull is on the slope alone."""
    scales, mean = np.array([10, 100]), values.mean()
    terms = np.c_[values - mean, np.ones(len(values))] * scales
    slope, offset = scales * logistic_weights(terms, is_present, np.zeros(2), _PULL * len(terms))
    return np.array([slope, offset - slope * mean], np.float32)


def figures(case, calibration, tracks, settings):
    best = {
        video: alike_moments(likeness(track, case.views, calibration), track, settings)[0][0]
        for video, track in tracks.items()
    }
    own, others = best.pop(case.video), np.array([one.score for one in best.values()])
    is_found = own.score >= settings.min_score
    share = (own.end_seconds - own.start_seconds) / tracks[case.video].timeline.duration_seconds
    is_still = case.seconds is not None
    return [
        is_found,
        is_found and own.start_seconds <= case.seconds <= own.end_seconds if is_still else np.nan,
        share if is_still else np.nan,
        own.score > others.max(),
        np.mean(others < settings.min_score),
        np.mean(others < SURE_SCORE),
    ]


def report(calibration, tracks, cases, edits, settings):
    """Rows of figures, each with a 95% interval from resampling the videos."""
    rows = []
    for edit in edits:
        by_video = {}
        for case in (one for one in cases if one.edit == edit and one.video in tracks):
            by_video.setdefault(case.video, []).append(figures(case, calibration, tracks, settings))
        if not (groups := list(by_video.values())):
            continue
        draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
        means = [np.concatenate([groups[i] for i in draw]).mean(axis=0) for draw in draws]
        table = [np.concatenate(groups).mean(axis=0), *np.percentile(means, [2.5, 97.5], axis=0)]
        cells = [
            None if np.isnan(own[0]) else "{:.0f} ({:.0f} to {:.0f})".format(*own)
            for own in 100 * np.transpose(table)
        ]
        rows.append([edit, sum(map(len, groups)), *cells])
    return rows


async def study(settings, videos, count, photographs):
    async with AsyncGrounder(settings, model_weight=0) as grounder:
        pipeline = await grounder._pipeline.get()
        tracks = {
            video: await pipeline.evidence.index(await grounder._identify(VideoFile.of(video)))
            for video in videos
        }
        cases = await cases_of(pipeline.images, tracks, count, photographs)
        card = (await pipeline.images.calibration.get()).card
        return (await grounder.describe()).encoder, card, tracks, cases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="of videos, at least eight in all")
    parser.add_argument("--stills", type=int, default=2, help="for each video")
    parser.add_argument("--photographs", type=Path, help="the folder of those in image_kinds.csv")
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--save", action="store_true", help="fit on all, for the engine's own use")
    options = parser.parse_args()
    paths = (path for folder in options.folders for path in sorted(folder.iterdir()))
    videos = {path.name: path for path in paths if has_video_suffix(path.name)}
    with Path(__file__).with_name("image_kinds.csv").open() as file:
        kinds = [row for row in csv.DictReader(file) if options.photographs]
    photographs = [(videos[row["video"]], options.photographs / row["image"]) for row in kinds]
    settings = Settings.load(options.config)
    encoder, card, tracks, cases = asyncio.run(
        study(settings, videos.values(), options.stills, photographs)
    )
    fitting, held_out = (dict(list(tracks.items())[first::2]) for first in (0, 1))
    calibration = fitted(card, fitting, cases)
    rows = report(calibration, held_out, cases, EDITS, settings)
    rows += report(calibration, tracks, cases, [_PHOTOGRAPH], settings)  # none was in the fit
    headings = ["Found", "Holds its time", "Share of the video", "Its video first"]
    print(markdown(["Per cent", "Images", *headings, "Others rejected", "Others not sure"], rows))
    if options.save:
        fields = fitted(card, tracks, cases)._asdict()
        arrays = {name: np.array(own, np.float16) for name, own in fields.items()}
        save_file(arrays, FOLDER / f"{Path(encoder).name}.safetensors")


if __name__ == "__main__":
    main()
