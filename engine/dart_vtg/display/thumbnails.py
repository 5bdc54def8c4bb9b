"""Small pictures that a page can hold."""

import base64
import io

from PIL import Image

from dart_vtg.video.messages import FrameSize, Pixels

THUMBNAIL_SIZE = FrameSize(192, 144, "fit")


def data_url(pixels: Pixels) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
