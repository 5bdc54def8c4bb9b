"""Splices scenes into videos whose answers are exact."""

import json
import random
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from dart_launch.corpus.manifest import read_manifest
from dart_launch.tables.cells import seconds
from dart_vtg.sample_clip import FPS, HEIGHT, QUERIES, WIDTH, panned, photograph
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.names import VIDEO_SUFFIXES
from dart_vtg.video.playback import pictures, source_of
from dart_vtg.video.timeline import Span
from dart_vtg.video.writing import write_pictures

UNRELATED = [
    *("a submarine surfaces", "two boxers fight in a ring", "a volcano erupts"),
    *("a parrot flies through a jungle", "a bride throws her bouquet", "a tractor ploughs a field"),
    *("penguins dive into the water", "an orchestra plays on a stage", "a plane lands"),
    *("someone scores a goal", "a waterfall in the mountains", "children build a snowman"),
]
_LONGEST_CLIP_SECONDS = 10


class Scene(NamedTuple):
    query: str
    picture: Image.Image | None
    video: str | None = None
    span: Span | None = None

    def frames(self, chance):
        if self.picture:
            return list(panned(self.picture, chance.randint(2 * FPS, 5 * FPS)))
        count = round(min(self.span[1] - self.span[0], _LONGEST_CLIP_SECONDS) * FPS)
        size = FrameSize(WIDTH, HEIGHT, "stretch")
        return list(islice(pictures(source_of(self.video), self.span[0], size, FPS), count))


class Case(NamedTuple):
    kind: str
    video: str
    query: str
    answers: list[Span]  # none where the event is absent


def read_scenes(manifest):
    """Photographs, clips, or stretches of clips. A file gives one scene: its first."""
    if manifest is None:
        return [Scene(query, photograph(name)) for name, query in QUERIES.items()]
    scenes = {}
    for row in read_manifest(str(manifest), str(manifest)):
        path = manifest.parent / row.video
        if path.suffix.lower() in VIDEO_SUFFIXES:
            start = seconds(row.extra.get("start_seconds") or 0)
            span = Span(start, seconds(row.extra.get("end_seconds") or 1e9))
            scenes.setdefault(path, Scene(row.query, None, str(path), span))
        else:
            picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
            scenes.setdefault(path, Scene(row.query, picture))
    if len(scenes) < 5:
        raise SystemExit(f"{manifest} names {len(scenes)} files; splicing needs 5")
    return list(scenes.values())


def cases(scenes, wordings_name, folder, video_count, seed):
    """Each video holds a target twice with an anchor between, and two other scenes anywhere."""
    chance = random.Random(seed)
    wordings = json.loads(Path(__file__).with_name(f"{wordings_name}.json").read_text())
    for number in range(video_count):
        target, anchor, *others, missing = chance.sample(scenes, 5)
        order = [target, anchor, target]
        for other in others:
            order.insert(chance.randint(0, len(order)), other)
        shots = [scene.frames(chance) for scene in order]
        video = str(write_pictures(folder / f"{number}.mp4", chain(*shots), FPS))
        edges = [count / FPS for count in accumulate(map(len, shots), initial=0)]
        times = [Span(*pair) for pair in pairwise(edges)]

        def spans_of(scene, order=order, times=times):
            return [span for one, span in zip(order, times, strict=True) if one is scene]

        for scene in (anchor, *others):
            yield Case("present", video, scene.query, spans_of(scene))
        yield Case("repeated", video, target.query, spans_of(target))
        for query in chance.sample(UNRELATED, 2):
            yield Case("absent", video, query, [])
        yield Case("absent, from the same set", video, missing.query, [])
        words = {"target": target.query.rstrip("."), "anchor": anchor.query.rstrip(".")}
        for relation, answer in zip(("earlier", "later"), spans_of(target), strict=True):
            for wording in wordings[relation][number::video_count]:
                yield Case("order", video, wording.format(**words), [answer])
        for wording in wordings["decoys"][number::video_count]:
            yield Case("decoy", video, wording.format(target=words["anchor"]), spans_of(anchor))
