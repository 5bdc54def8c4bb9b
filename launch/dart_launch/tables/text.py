"""Turns a file's bytes into text."""

import codecs
import io
from typing import BinaryIO

NOT_TEXT = 'is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")'


def as_text(file: BinaryIO, newline: str | None = None) -> io.TextIOWrapper:
    """UTF-8, or UTF-16 where a byte order mark says so. Nothing is guessed."""
    is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    file.seek(0)
    return io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", newline=newline)
