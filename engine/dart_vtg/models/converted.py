"""Checkpoints in CTranslate2's format, which runs in int8 and starts without torch."""

import json
import os
from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path

from dart_vtg.errors import ModelError
from dart_vtg.models.checkpoint import Checkpoint, quietly
from dart_vtg.runtime.atomic import remove_abandoned, staged

FORMAT_VERSION = 1
_MOST_THREADS = 8  # these models are too small to gain from more


def converted(checkpoint: Checkpoint, model_types: set[str], files: list[str]) -> Path:
    """Converts once, beside the Hub's own cache. `files` are copied along with the weights."""
    config = json.loads(checkpoint.file("config.json").read_bytes())
    if (found := config.get("model_type")) not in model_types:
        raise ModelError(
            f"it is of type {found}, not {' or '.join(sorted(model_types))} in transformers' format"
        )
    home = cached_assets_path("dart-vtg", f"ctranslate2-v{FORMAT_VERSION}", "models")
    if (folder := home / checkpoint.revision).exists():
        return folder
    with FileLock(home / "lock"):
        if not folder.exists():
            from ctranslate2.converters import TransformersConverter

            remove_abandoned(home)
            name, revision = checkpoint.location
            with staged(home) as content, quietly(is_local=revision is None):
                converter = TransformersConverter(name, copy_files=files, revision=revision)
                converter.convert(str(content), quantization="int8")
                content.rename(folder)
    return folder


def thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(asked) if asked.isdigit() else min(cores or 1, _MOST_THREADS)
