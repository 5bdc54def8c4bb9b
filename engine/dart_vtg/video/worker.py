"""A decoder process: takes calls on standard input and answers on standard output."""

import os
import pickle
import struct
import sys
import threading
import time
from enum import Enum
from typing import Any

from dart_vtg.errors import DecoderError, GroundingError, first_line

HEADER = struct.Struct("!Q")
_HEARTBEAT_SECONDS = 0.2


class Signal(Enum):
    PROGRESS = 1
    DONE = 2


def pack(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(body)) + body


def serve() -> None:
    from dart_vtg.video import reading

    # Whatever a native library prints must not land in the channel.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    last_sent = 0.0

    def send(message: object) -> None:
        nonlocal last_sent
        channel.write(pack(message))
        channel.flush()
        last_sent = time.monotonic()

    def on_progress() -> None:
        if time.monotonic() - last_sent > _HEARTBEAT_SECONDS:
            send(Signal.PROGRESS)

    send(Signal.DONE)  # started
    while header := sys.stdin.buffer.read(HEADER.size):
        name, source, arguments = pickle.loads(sys.stdin.buffer.read(*HEADER.unpack(header)))
        try:
            function = name if callable(name) else getattr(reading, name)
            result: Any = function(source, *arguments, on_progress)
            for message in result if name in {"scan", "listen"} else [result]:
                send(message)
            send(Signal.DONE)
        except GroundingError as error:
            send(error)
        except Exception as error:
            send(DecoderError(f"{source.name} could not be decoded: {first_line(error)}"))


def _exit_with_parent(parent: int) -> None:
    """A hung decoder never sees its input close."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
