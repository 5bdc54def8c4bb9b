"""Give it a video and a sentence, and it says when that happens."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from dart_vtg.errors import EngineError, GroundingError, InputError

if TYPE_CHECKING:
    from dart_vtg.blocking import Grounder
    from dart_vtg.display.illustration import Illustration
    from dart_vtg.grounder import AsyncGrounder
    from dart_vtg.hooks import Candidates, Observer
    from dart_vtg.models.prompts import Prompts
    from dart_vtg.query import VideoFile
    from dart_vtg.query_image import QueryImage
    from dart_vtg.results import Grounding, Keyframe, Moment, Role, Route, Sentence, Speech
    from dart_vtg.settings import Settings

# ONNX Runtime reports to its makers unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "AsyncGrounder",
    "Candidates",
    "EngineError",
    "Grounder",
    "Grounding",
    "GroundingError",
    "Illustration",
    "InputError",
    "Keyframe",
    "Moment",
    "Observer",
    "Prompts",
    "QueryImage",
    "Role",
    "Route",
    "Sentence",
    "Settings",
    "Speech",
    "VideoFile",
]


def __getattr__(name: str) -> object:
    """On first use, so that decoder processes and GPU checks import only what they need."""
    if name in __all__:
        for module in ("results", "settings", "hooks", "query", "grounder", "blocking"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
