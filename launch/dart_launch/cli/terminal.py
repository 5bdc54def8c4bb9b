"""Keeps standard output for results and standard error for the command's own words."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from threading import Timer
from typing import TextIO

from dart_vtg.errors import InputError

_EXIT_SECONDS = 5


class ExitStatus(IntEnum):
    DONE = 0
    UNFINISHED = 1
    REFUSED = 2
    SOME_ROWS_FAILED = 3


def status_of(error: BaseException) -> int:
    match error:
        case SystemExit(code=int(code)):
            return code
        case KeyboardInterrupt():
            return 128 + signal.SIGINT
    return ExitStatus.REFUSED if isinstance(error, InputError) else ExitStatus.UNFINISHED


def exit_soon(status: int) -> None:
    """Leaves time to print an error and clean up, and then waits for no thread."""
    timer = Timer(_EXIT_SECONDS, os._exit, [status])
    timer.daemon = True
    timer.start()


def visible(text: str) -> str:
    """Users' text cannot move the cursor or start a line: control characters are spelt out."""
    return "".join(
        ascii(character)[1:-1] if character < " " or "\x7f" <= character <= "\x9f" else character
        for character in text
    )


def say(label: str, message: object) -> None:
    print(f"{label}: {visible(str(message))}", file=sys.stderr)


def quieten_libraries() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@contextmanager
def reserved_stdout(encoding: str | None) -> Iterator[TextIO]:
    """Yields the real standard output. What libraries and child processes print goes to stderr."""
    with os.fdopen(os.dup(1), "w", encoding=encoding, errors="backslashreplace") as output:
        os.dup2(2, 1)
        try:
            yield output
        finally:
            sys.stdout.flush()
            os.dup2(output.fileno(), 1)
