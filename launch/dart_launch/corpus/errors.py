"""The failures that only a bulk job has."""

from dart_vtg.errors import GroundingError, InputError


class ManifestError(InputError):
    code = "invalid_manifest"


class RowError(InputError):
    code = "invalid_row"


class OutputError(InputError):
    """Writing there would destroy something, or another run is writing there."""

    code = "output_in_use"


class StorageError(GroundingError):
    code = "storage_failed"


class DecodeActorLostError(GroundingError):
    """No fault of the video's, so its rows are tried again."""

    code = "decoder_failed"


class JobError(GroundingError):
    """The job stopped early. What it had finished is kept."""

    code = "job_stopped"
