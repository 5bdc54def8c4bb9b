"""Small pictures that a page can hold."""

import base64
import io

from PIL import Image

from dart_vtg.video.messages import FrameSize, Pixels

THUMBNAIL_SIZE = FrameSize(192, 144, "fit")


def jpeg(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def data_url(pixels: Pixels) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(pixels)).decode()}"
