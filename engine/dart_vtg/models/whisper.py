"""Whisper through faster-whisper, with a voice detector that keeps silence and music from it."""

import ctypes
import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.vad import get_speech_timestamps, get_vad_model
from filelock import FileLock

from dart_vtg.errors import ModelError
from dart_vtg.models.checkpoint import Checkpoint, quietly
from dart_vtg.models.device import Device, cpu_threads
from dart_vtg.models.int8.keeping import kept_path
from dart_vtg.runtime.atomic import remove_abandoned, staged
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Audio, Cue

_DETECTOR_SAMPLES = 512
# A sneeze passes for a voice, and comes out as a few words that Whisper itself doubts.
_FEW_WORDS, _DOUBTFUL = 3, 0.45
_MOST_THREADS = 8  # it is too small to gain from more
_PAUSE_WINDOWS = 9  # 0.3 s
# Greedy decoding, since a search forgives what a beam would mend. A window that is given the text
# of the one before may repeat it without end.
_DECODING = {"beam_size": 1, "best_of": 1, "condition_on_previous_text": False}


class Whisper:
    """Its weights are fetched and loaded only once a voice has been heard."""

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self._checkpoint, self._settings = checkpoint, settings

    def segments(self, audio: Audio) -> Iterator[list[Cue]]:
        """The words of each stretch of speech. A word begins with its space, if it has one."""
        if not get_speech_timestamps(audio):
            return
        segments, _ = self._model.transcribe(
            audio, self._settings.language, vad_filter=True, word_timestamps=True, **_DECODING
        )
        for segment in segments:
            words = segment.words
            if len(words) > _FEW_WORDS or sum(one.probability - _DOUBTFUL for one in words) > 0:
                yield [Cue(float(one.start), float(one.end), one.word) for one in words]

    def pause_in(self, audio: Audio) -> int:
        """The sample that is least likely to lie inside a word."""
        whole = audio[: len(audio) // _DETECTOR_SAMPLES * _DETECTOR_SAMPLES]
        voice = get_vad_model()(whole.copy()).ravel()  # it writes to its input
        sums = np.convolve(voice, np.ones(_PAUSE_WINDOWS), "valid")
        return round((int(sums.argmin()) + _PAUSE_WINDOWS / 2) * _DETECTOR_SAMPLES)

    @cached_property
    def _model(self) -> Any:
        with self._checkpoint.explaining_failure():
            folder, threads = str(_converted(self._checkpoint)), min(cpu_threads(), _MOST_THREADS)
            device = "cuda" if self._may_use_gpu() else "cpu"
            return WhisperModel(folder, device, compute_type="int8", cpu_threads=threads)

    def _may_use_gpu(self) -> bool:
        """Only an engine that was started for speech has kept memory free for it."""
        if self._settings.evidence != "speech" or not Device.choose(self._settings.device).is_gpu:
            return False
        try:
            ctypes.CDLL("libcublas.so.12")
        except OSError:
            logging.getLogger(__name__).warning(
                "Whisper runs on the CPU, since libcublas.so.12 is not on LD_LIBRARY_PATH"
            )
            return False
        return True


def _converted(checkpoint: Checkpoint) -> Path:
    """In CTranslate2's format, which is made once and then starts without torch."""
    if (folder := kept_path(checkpoint, "whisper")).exists():
        return folder
    if checkpoint.read_json("config.json").get("model_type") != "whisper":
        raise ModelError(
            "--speech-model takes Whisper for transformers, such as openai/whisper-base"
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name("lock")):
        if not folder.exists():
            from ctranslate2.converters import TransformersConverter

            remove_abandoned(folder.parent)
            name, revision = checkpoint.location
            files = ["tokenizer.json", "preprocessor_config.json"]
            with staged(folder.parent) as content, quietly(is_local=revision is None):
                converter = TransformersConverter(name, copy_files=files, revision=revision)
                converter.convert(str(content), quantization="int8")
                content.rename(folder)
    return folder
