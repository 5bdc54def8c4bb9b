"""`/v1/files`: upload once, query many times."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, ValidationError

from dart_launch.server.errors import ApiError
from dart_launch.server.guard import MULTIPART_OVERHEAD_BYTES
from dart_launch.server.openai.pages import Page
from dart_launch.server.service import TheService
from dart_launch.server.upload_form import receive_form
from dart_launch.server.uploads import ExpiresAfter, FileObject

router = APIRouter(prefix="/v1/files")

_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "purpose": {"type": "string"},
        "expires_after[anchor]": {"type": "string", "enum": ["created_at"]},
        "expires_after[seconds]": {"type": "integer", "minimum": 1},
    },
}


class FileDeleted(BaseModel):
    id: str
    object: Literal["file"] = "file"
    deleted: bool = True


@router.post(
    "",
    openapi_extra={
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}
    },
)
async def upload_file(request: Request, service: TheService) -> FileObject:
    service.uploads.check_room(int(request.headers.get("content-length", 0)))
    with service.uploads.incoming(MULTIPART_OVERHEAD_BYTES) as incoming:
        content, filename, fields = await receive_form(request, incoming)
        purpose = fields.pop("purpose", "user_data")
        expires_after = _take_expiry(fields)
        if fields:
            name = min(fields).partition("[")[0][:80]
            raise ApiError(400, "unsupported_parameter", f"{name} cannot be honoured", name)
        service.uploads.check_size(content.stat().st_size)
        return await service.uploads.add(content, filename, purpose[:80], expires_after)


def _take_expiry(fields: dict[str, str]) -> ExpiresAfter | None:
    names = {f"expires_after[{name}]": name for name in ExpiresAfter.model_fields}
    given = {names[field]: fields.pop(field) for field in names if field in fields}
    try:
        return ExpiresAfter.model_validate(given) if given else None
    except ValidationError as error:
        fault = error.errors()[0]
        param = f"expires_after.{fault['loc'][0]}"
        raise ApiError(400, "invalid_value", f"{param}: {fault['msg']}", param) from None


@router.get("")
async def list_files(
    service: TheService,
    purpose: str | None = None,
    after: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
    order: Literal["asc", "desc"] = "desc",
) -> Page[FileObject]:
    files = await asyncio.to_thread(service.uploads.all)
    files = [file for file in files if purpose in {None, file.purpose}]
    if order == "desc":
        files.reverse()
    if after:  # compared, not looked up: a client may delete files as it pages
        files = [
            file for file in files if (file.id < after if order == "desc" else file.id > after)
        ]
    return Page[FileObject].of(files, limit)


@router.get("/{file_id}")
async def retrieve_file(file_id: str, service: TheService) -> FileObject:
    return service.uploads.get(file_id)


@router.get("/{file_id}/content", response_class=FileResponse)
async def download_file(file_id: str, service: TheService) -> FileResponse:
    # Never as its own type: an uploaded page must not run on this origin.
    return FileResponse(
        service.uploads.content(service.uploads.get(file_id)),
        media_type="application/octet-stream",
        headers={"X-Content-Type-Options": "nosniff"},
    )


@router.delete("/{file_id}")
async def delete_file(file_id: str, service: TheService) -> FileDeleted:
    await service.uploads.delete(file_id)
    return FileDeleted(id=file_id)
