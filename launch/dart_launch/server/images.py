"""A query's image in a request. It is fetched under the same guards as a video."""

from pydantic import BaseModel, Field

from dart_launch.server.errors import ApiError
from dart_launch.server.media import Media, Reference
from dart_vtg.errors import VideoNotFoundError
from dart_vtg.query_image import QueryImage, read_image


class ImageSource(BaseModel):
    """One of these."""

    url: str | None = Field(default=None, description="A data URL, an address or a path.")
    file_id: str | None = None


def image_reference(image: ImageSource | str, param: str) -> Reference:
    url, file_id = (image, None) if isinstance(image, str) else (image.url, image.file_id)
    if (url is None) == (file_id is None):
        raise ApiError(400, "invalid_value", "an image takes either a url or a file_id", param)
    is_inline = url is not None and url[:5].lower() == "data:"
    return Reference(file_id, url=url, filename="image" if is_inline else None)


async def fetch_image(media: Media, reference: Reference) -> QueryImage:
    try:
        async with media.opened(reference) as file:
            return await read_image(file.path, file.name)
    except VideoNotFoundError as error:
        raise ApiError(404, "image_not_found", str(error), "image") from None
    except ApiError as error:  # it speaks of a video
        code = error.code and error.code.replace("video", "image")
        message = error.detail.replace("the video", "the image", 1)
        raise ApiError(error.status_code, code, message, "image") from None
