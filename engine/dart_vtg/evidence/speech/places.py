"""Where transcripts are kept. A visual query looks here, so this imports nothing of speech."""

from pathlib import Path

from dart_vtg.settings import Settings

FORMAT_VERSION = 1


def speech_folder(settings: Settings) -> Path:
    return settings.cache_folder / f"speech-v{FORMAT_VERSION}"


def transcript_folder(settings: Settings, size_bytes: int) -> Path:
    """By a video's size, which tells that most have no transcript without reading them."""
    return speech_folder(settings) / "transcripts" / str(size_bytes)
