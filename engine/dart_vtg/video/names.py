"""File names: which are taken for videos, and how they are written in results."""

import os
import re
import unicodedata
from pathlib import PurePath

# A file with another extension may be a video too: its content decides.
VIDEO_SUFFIXES = {
    *(".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"),
    *(".gif", ".h264", ".h265", ".hevc", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mod", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".rmvb", ".tod", ".ts", ".vob", ".webm"),
    *(".wmv", ".wtv"),
}


def has_video_suffix(path: str) -> bool:
    """Such a file is meant to be a video, so failing to read it is an error."""
    return PurePath(path).suffix.lower() in VIDEO_SUFFIXES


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
