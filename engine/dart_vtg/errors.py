"""Every expected failure. `code` is what a failed row records."""


class GroundingError(Exception):
    """The base of all errors. Its message is one line: what happened, to what, and what to do."""

    code = "failed"

    def __str__(self) -> str:
        return " ".join(super().__str__().splitlines())


class InputError(GroundingError):
    """The input was refused: trying again will not help."""


class SettingsError(InputError):
    code = "invalid_settings"


class ModelError(InputError):
    code = "unusable_model"


class QueryError(InputError):
    code = "invalid_query"


class VideoNotFoundError(InputError):
    code = "video_not_found"


class VideoError(InputError):
    code = "unreadable_video"


class BadContentError(VideoError):
    """The fault lies in the file's bytes, and lasts as long as they do."""


class SoundOnlyError(BadContentError):
    """The file has no picture, and so answers only queries about what is said."""


class FolderError(InputError):
    code = "unusable_folder"


class LimitError(InputError):
    code = "limit_exceeded"


class DecoderError(GroundingError):
    """A decoder hung or crashed. Other videos are unharmed."""

    code = "decoder_failed"


class VideoChangedError(DecoderError):
    code = "video_changed"

    @classmethod
    def of(cls, name: str) -> "VideoChangedError":
        return cls(f"{name} changed while it was being read; try again")


class RequestError(GroundingError):
    """One request to a model failed. The engine goes on."""

    code = "model_request_failed"


class EngineError(GroundingError):
    """The engine cannot start, has died or is closed. No request will succeed."""

    code = "engine_failed"


class SearchIndexError(GroundingError):
    code = "index_failed"


# What fails a row and lets the rest go on.
ROW_ERRORS = (QueryError, VideoError, VideoNotFoundError, LimitError, DecoderError, RequestError)


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
