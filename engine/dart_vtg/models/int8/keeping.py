"""Converted models are kept beside the Hub's cache, and not among what may be evicted."""

import logging
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import constants

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.runtime.atomic import replacing

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1


def kept_path(checkpoint: Checkpoint, name: str) -> Path:
    home = Path(constants.HF_ASSETS_CACHE, "dart-vtg", f"int8-v{_FORMAT_VERSION}")
    return home / checkpoint.revision / name


def kept(checkpoint: Checkpoint, name: str, convert: Callable[[], bytes]) -> Path | bytes:
    if (path := kept_path(checkpoint, name)).exists():
        return path
    content = convert()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as staged:
            staged.write_bytes(content)
    except OSError as error:
        message = "cannot keep %s (%s), so each start makes it again; set HF_ASSETS_CACHE"
        logger.warning(message, path, error.strerror)
        return content
    return path
