"""Clips with known answers: scikit-image's photographs, panned, and cut at given times."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
from PIL import Image, ImageOps
from skimage import data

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
_WIDTH, _HEIGHT, _FPS = 480, 270, 25
_ZOOM = 1.25


def write_clip(path: Path, scenes: Sequence[tuple[str, float]]) -> Path:
    """`scenes` are photographs' names, each with its length in seconds."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", _FPS, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = _WIDTH, _HEIGHT
        for name, seconds in scenes:
            for picture in _pan(name, round(seconds * _FPS)):
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    return path


def _pan(name: str, frame_count: int) -> Iterator[Image.Image]:
    photograph = Image.fromarray(getattr(data, name)()).convert("RGB")
    canvas = ImageOps.fit(
        photograph, (round(_WIDTH * _ZOOM), round(_HEIGHT * _ZOOM)), centering=(0.5, 0.3)
    )
    for frame in range(frame_count):
        left = (canvas.width - _WIDTH) * frame // frame_count
        top = (canvas.height - _HEIGHT) * frame // frame_count
        yield canvas.crop((left, top, left + _WIDTH, top + _HEIGHT))


if __name__ == "__main__":
    write_clip(Path(sys.argv[1]), [("coffee", 4), ("chelsea", 3), ("astronaut", 4), ("rocket", 5)])
    print(f"{sys.argv[1]}: coffee 0-4 s, a cat 4-7 s, an astronaut 7-11 s, a rocket 11-16 s")
