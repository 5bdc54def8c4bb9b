"""A picture that is given as a query, read as a viewer shows it."""

import asyncio
import hashlib
import io
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeAlias

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from dart_vtg.errors import GroundingError, LimitError, QueryError, first_line
from dart_vtg.video.messages import Pixels, locate
from dart_vtg.video.names import printable

_MAX_BYTES = 256 * 2**20
_MAX_PIXELS = 64_000_000
# Enough for any encoder, even once bars have been trimmed.
_KEPT_SIDE = 768
# Not all that Pillow knows: for EPS it would run Ghostscript on a stranger's file.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM")
_UNNAMED = "image"
_WHITE_LEVELS = (1, 255, 65535)  # of floating-point, 8-bit and 16-bit samples
_PALE = 240
# One at a time: a large picture takes much memory, and a PIL image is not safe in two threads.
_READER = ThreadPoolExecutor(1, thread_name_prefix="dart-vtg-images")


@dataclass(frozen=True)
class QueryImage:
    """Small, upright and in RGB. One that is read once serves any number of calls."""

    name: str  # for results and errors
    digest: str  # of the pixels
    pixels: Pixels = field(compare=False, repr=False)

    @classmethod
    def of(cls, image: "ImageInput", name: str | None = None) -> "QueryImage":
        """Raises `QueryError` for what is no picture, and `LimitError` for a huge one."""
        if isinstance(image, QueryImage):
            return image
        name = name or name_of(image)
        try:
            if isinstance(image, Image.Image):
                return cls._shown(image, name)
            with Image.open(_source(image, name), formats=_FORMATS) as opened:
                opened.draft(None, (_KEPT_SIDE, _KEPT_SIDE))  # a JPEG is decoded smaller
                return cls._shown(opened, name)
        except GroundingError:
            raise
        except UnidentifiedImageError:
            raise QueryError(
                f"{name} is not a picture that can be read; save it as JPEG, PNG, WebP or TIFF"
            ) from None
        except Image.DecompressionBombError:
            raise _too_large(name) from None
        except Exception as error:  # each of Pillow's decoders has error types of its own
            reason = getattr(error, "strerror", None) or first_line(error)
            raise QueryError(f"{name} cannot be read as a picture: {reason}") from None

    @classmethod
    def _shown(cls, image: Image.Image, name: str) -> Self:
        if image.width * image.height > _MAX_PIXELS:
            raise _too_large(name)
        if not image.width * image.height:
            raise QueryError(f"{name} has no pixels")
        if isinstance(image, ImageFile.ImageFile) and image.tile and not image.fp:
            raise QueryError(f"{name} was closed before its pixels were read; call its load()")
        small = _eight_bit(ImageOps.exif_transpose(image))  # a copy: the caller's is untouched
        small.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        pixels = np.asarray(_opaque(small))
        digest = hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes())
        return cls(name, digest.hexdigest(), pixels)


ImageInput: TypeAlias = Image.Image | QueryImage | str | os.PathLike[str] | bytes | BinaryIO


async def read_image(image: ImageInput, name: str | None = None) -> QueryImage:
    if isinstance(image, QueryImage):
        return image
    return await asyncio.wrap_future(_READER.submit(QueryImage.of, image, name))


def name_of(image: object) -> str:
    if isinstance(image, QueryImage):
        return image.name
    # An image that Pillow opened remembers its file.
    path = image if isinstance(image, str | os.PathLike) else getattr(image, "filename", None)
    return printable(os.fsdecode(path or _UNNAMED))


def _source(image: object, name: str) -> Path | BinaryIO:
    file: Any = io.BytesIO(image) if isinstance(image, bytes) else image
    if hasattr(file, "read") and hasattr(file, "seek"):
        _check_size(file.seek(0, os.SEEK_END), name)
        return file
    if not isinstance(image, str | os.PathLike):
        kind = type(image).__name__
        raise QueryError(f"the image must be a PIL image, a path, a file or its bytes, not {kind}")
    if "://" in os.fspath(image):
        raise QueryError(f"{name} is an address; download the picture first")
    path = Path(locate(os.fspath(image)))
    if not path.is_file():  # a pipe would never end
        problem = "is not a file" if path.exists() else "does not exist"
        raise QueryError(f"{name} {problem}; check the image's path")
    _check_size(path.stat().st_size, name)
    return path


def _check_size(size_bytes: int, name: str) -> None:
    if size_bytes > _MAX_BYTES:
        limit = _MAX_BYTES // 2**20
        raise LimitError(f"{name} is past the limit of {limit} MiB for a picture; scale it down")


def _too_large(name: str) -> LimitError:
    return LimitError(f"{name} is past the limit of {_MAX_PIXELS:,} pixels; scale it down")


def _eight_bit(image: Image.Image) -> Image.Image:
    """RGB or RGBA. Pillow alone would clip deep grey levels to white."""
    if image.mode == "F" or image.mode.startswith("I"):
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        top = float(levels.max())
        white = next((level for level in _WHITE_LEVELS if top <= level), top)
        image = Image.fromarray((levels * (255 / white)).round().astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _opaque(image: Image.Image) -> Image.Image:
    """On white, as viewers show it, unless it is itself white and would vanish."""
    if image.mode == "RGB":
        return image
    on_white, on_black = (
        Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")
        for colour in ("white", "black")
    )
    return on_black if np.asarray(on_white).min() > _PALE else on_white
