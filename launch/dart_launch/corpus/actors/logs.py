"""Ray's log of an engine actor: vLLM's processes and native crashes write nowhere else."""

import re
import socket
import time
from pathlib import Path
from typing import NamedTuple

import ray

_KEPT_BYTES = 2**20
# A traceback's last line, unless it only refers to an earlier one.
_CAUSE = re.compile(r"(?:\b[\w.]*(?:Error|Exception)|Fatal Python error): (?!.*root cause).*")


class ActorLog(NamedTuple):
    host: str
    folder: Path
    worker: str

    @classmethod
    def of_this_actor(cls) -> "ActorLog":
        context = ray.get_runtime_context()
        folder = Path(context.get_temp_dir(), context.get_session_name(), "logs")
        return cls(socket.gethostname(), folder, context.get_worker_id())

    def explain(self, failure: str, keep_in: Path) -> str:
        """Adds the log's last error, and copies the log: a private cluster's goes when it ends."""
        pattern = f"worker-{self.worker}-*"
        if not (files := sorted(self.folder.glob(pattern), reverse=True)):  # .out, then .err
            return f"{failure} (its log is {self.folder / pattern} on {self.host})"
        copy = keep_in / f"engine-{time.strftime('%Y%m%d-%H%M%S')}-{self.worker[:8]}.log"
        try:
            text = "".join(map(_end_of, files))
            cause = ["", *_CAUSE.findall(text)][-1].strip()[:500]
            if cause not in failure:
                failure = f"{failure}; the last error that it logged is {cause}"
            keep_in.mkdir(parents=True, exist_ok=True)
            copy.write_text(text, "utf-8")
        except OSError as error:
            return f"{failure} (its log cannot be kept in {keep_in}: {error.strerror})"
        return f"{failure} (its log is {copy})"


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _KEPT_BYTES, 0))
        return file.read().decode(errors="replace")
