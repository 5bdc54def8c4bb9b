"""Streams a multipart upload straight into the store's own file system."""

import asyncio
import os
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from dart_launch.server.errors import ApiError
from dart_launch.server.uploads import Incoming

_FIELD_LIMITS = {"MAX_FIELDS": 16, "MAX_FIELD_SIZE": 1024}  # fields are held in memory


class Form(NamedTuple):
    content: Path
    filename: str
    fields: dict[str, str]


async def receive_form(request: Request, incoming: Incoming) -> Form:
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data":
        raise _malformed()
    fields: list[Field] = []
    files: list[File] = []

    def keep_file(file: File) -> None:
        files.append(file)
        if len(files) > 1:
            raise _malformed()

    try:
        config = _FIELD_LIMITS | {"UPLOAD_DIR": str(incoming.folder), "UPLOAD_DELETE_TMP": False}
        boundary = parameters.get(b"boundary")
        parser = FormParser(
            kind.decode(), fields.append, keep_file, boundary=boundary, config=config
        )
        async for block in request.stream():
            incoming.reserve(len(block))
            await asyncio.to_thread(parser.write, block)
        parser.finalize()
        if not files or files[0].field_name != b"file":
            raise _malformed()
        content = await asyncio.to_thread(_on_disk, files[0])
    except (FormParserError, ClientDisconnect):
        raise _malformed() from None
    finally:
        for file in files:
            file.close()
    filename = PureWindowsPath(_text(files[0].file_name)).name[:255] or "video"
    return Form(
        content, filename, {_text(field.field_name): _text(field.value) for field in fields}
    )


def _on_disk(file: File) -> Path:
    if file.in_memory:
        file.flush_to_disk()
    file.file_object.flush()
    return Path(os.fsdecode(file.actual_file_name or b""))


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _malformed() -> ApiError:
    message = 'send multipart/form-data with one file, in a part named "file" with a filename'
    return ApiError(400, "invalid_upload", message, "file")
