"""Which of a folder's files are taken for videos."""

from pathlib import PurePath

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
}


def is_video_name(relative_path: PurePath) -> bool:
    """Hidden files and folders are left out."""
    is_hidden = any(part.startswith(".") for part in relative_path.parts)
    return relative_path.suffix.lower() in VIDEO_SUFFIXES and not is_hidden
