"""Errors in OpenAI's shape. Its client retries 5xx, so only what a retry can mend gets one."""

import errno
import logging
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from dart_vtg import errors
from dart_vtg.results import Failure
from dart_vtg.video.names import printable

logger = logging.getLogger(__name__)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}
_STATUS_BY_CODE = {
    errors.VideoNotFoundError.code: 404,
    errors.DecoderError.code: 422,
    errors.VideoChangedError.code: 409,
    errors.RequestError.code: 502,
    errors.EngineError.code: 503,
    errors.ModelError.code: 503,
    errors.SearchIndexError.code: 503,
}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorBody(BaseModel):
    error: ErrorDetail


class ApiError(HTTPException):
    """An `HTTPException`, which FastAPI lets through while it reads a body."""

    def __init__(
        self, status: int, code: str | None, message: str, param: str | None = None
    ) -> None:
        super().__init__(status, printable(message), _HEADERS.get(status))
        self.code, self.param = code, param and printable(param)

    @classmethod
    def of_failure(cls, failure: Failure) -> "ApiError":
        status = _STATUS_BY_CODE.get(failure.code, 400)
        if status < 500:
            return cls(status, failure.code, failure.message)
        logger.error("%s", failure.message)  # it may name the server's paths and addresses
        part = (
            "the library's index" if failure.code == errors.SearchIndexError.code else "the model"
        )
        return cls(status, failure.code, f"{part} failed; the server's log says why")

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        match error:
            case ApiError():
                return error
            case errors.GroundingError():
                return cls.of_failure(Failure.of(error))
            case RequestValidationError():
                return _invalid(error)
            case HTTPException():
                converted = cls(error.status_code, None, error.detail)
                converted.headers = error.headers
                return converted
            case OSError(errno=errno.ENOSPC | errno.EDQUOT):
                return cls(507, "storage_full", "the server's disk is full")
        logger.error("a request failed", exc_info=error)
        return cls(500, "internal_error", "the server failed; its log says why")

    @property
    def body(self) -> dict[str, Any]:
        default = "server_error" if self.status_code >= 500 else "invalid_request_error"
        kind = _TYPES.get(self.status_code, default)
        detail = ErrorDetail(message=self.detail, type=kind, param=self.param, code=self.code)
        return ErrorBody(error=detail).model_dump()

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status_code, self.headers)


def _invalid(error: RequestValidationError) -> ApiError:
    """Of a union's complaints, the deepest is about the branch that was meant."""
    fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
    if fault["type"] == "json_invalid":
        return ApiError(400, "invalid_json", "the body is not valid JSON")
    names = [str(n) for n in fault["loc"][1:] if "[" not in str(n) and n != "str"]
    param = ".".join(names)[:200]
    if not param:
        return ApiError(400, "invalid_json", "send a JSON object, as application/json")
    if fault["type"] == "extra_forbidden":
        return ApiError(400, "unknown_parameter", f"{param} is not a known parameter", param)
    return ApiError(400, "invalid_value", f"{param}: {fault['msg'][:300]}", param)
