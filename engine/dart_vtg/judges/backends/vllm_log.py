"""A file for vLLM's log. It fails in processes of its own, whose output a bulk job never shows."""

import json
import re
import shutil
import tempfile
from copy import deepcopy
from pathlib import Path
from typing import Any

# The last line of a traceback, unless it only refers to an earlier one.
_CAUSE = re.compile(r"^(?!.*root cause)[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


class VllmLog:
    def __init__(self) -> None:
        self._path = Path(tempfile.mkdtemp(prefix="dart-vtg-"), "vllm.log")
        self._path.touch()

    def config(self) -> Any:
        """vLLM's own logging, and a copy in the file. A user's own configuration is left alone."""
        from vllm.config import LoggingConfig
        from vllm.logger import DEFAULT_LOGGING_CONFIG

        if (given := LoggingConfig()).pylogging_config_file or not given.configure_logging:
            return given
        config, file = deepcopy(DEFAULT_LOGGING_CONFIG), self._path.with_name("logging.json")
        handler = {"class": "logging.FileHandler", "filename": str(self._path), "encoding": "utf-8"}
        config["handlers"]["file"] = handler
        config["loggers"]["vllm"]["handlers"].append("file")
        file.write_text(json.dumps(config))
        return LoggingConfig(pylogging_config_file=str(file))

    def explain(self, otherwise: str) -> str:
        """The cause of the last failure, and where to read more."""
        if not (text := self._read()):
            return otherwise
        return f"{[otherwise, *_CAUSE.findall(text)][-1][:500]} (the log is {self._path})"

    def delete_if_empty(self) -> None:
        if not self._read():
            shutil.rmtree(self._path.parent, ignore_errors=True)

    def _read(self) -> str:
        # On a server that has run for days, the system may have cleared its temporary folder.
        return self._path.read_text("utf-8", "replace") if self._path.exists() else ""
