"""Clips with known answers: scikit-image's photographs, panned, and cut at given times."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from dart_vtg.video.messages import Pixels
from dart_vtg.video.writing import write_pictures

# A query that describes each photograph.
QUERIES = {
    "astronaut": "an astronaut smiles in an orange suit",
    "chelsea": "a cat looks at the camera",
    "coffee": "a cup of coffee on a table",
    "rocket": "a rocket stands on its launch pad",
    "camera": "a man films with a camera on a tripod",
    "coins": "rows of old coins",
    "hubble_deep_field": "galaxies in deep space",
    "brick": "a brick wall",
}
WIDTH, HEIGHT, FPS = 480, 270, 25
_ZOOM = 1.25


def write_clip(path: Path, scenes: Sequence[tuple[str, float]]) -> Path:
    """`scenes` are photographs' names, each with its length in seconds."""
    pictures = (
        picture
        for name, seconds in scenes
        for picture in panned(photograph(name), round(seconds * FPS))
    )
    return write_pictures(path, pictures, FPS)


def photograph(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def panned(picture: Image.Image, frame_count: int) -> Iterator[Pixels]:
    canvas = ImageOps.fit(
        picture, (round(WIDTH * _ZOOM), round(HEIGHT * _ZOOM)), centering=(0.5, 0.3)
    )
    for frame in range(frame_count):
        left = (canvas.width - WIDTH) * frame // frame_count
        top = (canvas.height - HEIGHT) * frame // frame_count
        yield np.asarray(canvas.crop((left, top, left + WIDTH, top + HEIGHT)))


if __name__ == "__main__":
    write_clip(Path(sys.argv[1]), [("coffee", 4), ("chelsea", 3), ("astronaut", 4), ("rocket", 5)])
    print(f"{sys.argv[1]}: coffee 0-4 s, a cat 4-7 s, an astronaut 7-11 s, a rocket 11-16 s")
