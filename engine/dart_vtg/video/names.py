"""File names: which are taken for videos, and how they are written in results."""

import os
import re
import unicodedata
from pathlib import PurePath

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
}


def is_video_name(relative_path: PurePath) -> bool:
    """Hidden files and folders are left out."""
    is_hidden = any(part.startswith(".") for part in relative_path.parts)
    return relative_path.suffix.lower() in VIDEO_SUFFIXES and not is_hidden


def composed(text: str) -> str:
    """One spelling for an accented letter, which macOS often stores as two characters."""
    return unicodedata.normalize("NFC", text)


def printable(text: str) -> str:
    """File names and arguments may hold bytes that are not UTF-8, which JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def restored(name: str) -> str:
    """The file name that `printable` made this of."""
    original = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), name)
    return name if os.path.lexists(name) else original
