"""Every engine option, declared once for the library, the command line, files and variables."""

import difflib
import logging
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, cast

from platformdirs import user_cache_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    HttpUrl,
    Json,
    SecretStr,
    ValidationError,
    model_validator,
)

from dart_kernels import KernelSettings
from dart_vtg.errors import SettingsError
from dart_vtg.methods import METHODS, Method, MethodName
from dart_vtg.video.languages import language_code
from dart_vtg.video.times import parse_seconds

EvidenceName: TypeAlias = Literal["auto", "picture", "speech", "both"]
_Entry: TypeAlias = tuple[str, str, Any]  # name, where it was given, value
_Time: TypeAlias = Annotated[
    float, BeforeValidator(lambda value: parse_seconds(value) if isinstance(value, str) else value)
]

_VARIABLE_PREFIX = "DART_VTG_"
API_KEY_VARIABLE = "DART_VTG_API_KEY"  # the server's own, which is no engine option
DEFAULT_MIN_SCORE = 0.3
_KERNEL = KernelSettings()
_VIDEOS_PER_DECODER = 4
_MANY_MOMENTS = 10
_SHORT_FLAGS = {"from_seconds": "--from", "to_seconds": "--to"}


def _option(default: Any, group: str, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **bounds)


def _known_language(tag: str) -> str:
    if code := language_code(tag):
        return code
    raise ValueError("it should be a language's two letters, such as de")


_Language: TypeAlias = Annotated[str, AfterValidator(_known_language)]
_RETIRED = _option(None, "Retired", "Has no effect.")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    # fmt: off
    top_k: int = _option(
        1, "Moments", "How many ranked moments to return; 10 in search and evaluate.", ge=1, le=100)
    every: bool = _option(False, "Moments", "All occurrences and only those, in place of --top-k.")
    min_score: float = _option(
        DEFAULT_MIN_SCORE, "Moments", "The least score that counts as found.", ge=0, le=1)
    from_seconds: _Time = _option(0, "Moments", "Look only from here: seconds or H:MM:SS.", ge=0)
    to_seconds: _Time | None = _option(None, "Moments", "Look only up to here.", gt=0)
    evidence: EvidenceName = _option(
        "auto", "Moments", "Where to look; auto listens if the query is about what is said.")

    preset: Literal["llava", "small", "paper", "timelens"] | None = _option(
        None, "Models", "Default: llava with vLLM and a 24 GB GPU, otherwise small.")
    method: MethodName | None = _option(
        None, "Models", "Default: refined; paper with the paper preset.")
    model: str | None = _option(
        None, "Models", "The language model: a Hugging Face name or a folder.", min_length=1)
    encoder: str | None = _option(
        None, "Models", "The dual encoder: a Hugging Face name or a folder.", min_length=1)

    speech_model: str = _option(
        "openai/whisper-small", "Speech", "Whisper: a Hugging Face name or a folder.", min_length=1)
    sentence_encoder: str = _option(
        "google/embeddinggemma-2", "Speech", "It finds topics: a name or a folder.", min_length=1)
    language: _Language | None = _option(
        None, "Speech", "What is spoken, such as de; it also chooses subtitles. Default: detected.")
    subtitles: bool = _option(True, "Speech", "Use a video's subtitles, in place of Whisper.")
    reuse_transcripts: bool = _option(
        True, "Speech", "Let a query that names no speech use what Whisper heard earlier.")

    backend: Literal["vllm", "transformers", "openai"] | None = _option(
        None, "Engine", "Default: openai with --base-url, vllm on a GPU, otherwise transformers.")
    base_url: HttpUrl | None = _option(
        None, "Engine", "The address of a running `vllm serve`, ending in /v1.")
    backend_api_key: SecretStr | None = _option(None, "Engine", "That server's API key.")
    device: Literal["auto", "cpu", "cuda"] = _option("auto", "Engine", "Where the models run.")
    dtype: Literal["auto", "int8", "float32", "bfloat16", "float16"] = _option(
        "auto", "Engine", "The models' precision; auto is the fastest, and int8 the CPU encoder's.")
    tensor_parallel: int = _option(1, "Engine", "GPUs that share the language model.", ge=1)
    gpu_memory_fraction: float = _option(
        0.9, "Engine", "The share of a GPU's memory for the whole engine.", gt=0, le=1)
    vllm_options: dict[str, Any] | Json[dict[str, Any]] | None = _option(
        None, "Engine", "Further vLLM engine arguments, as a JSON object.")
    decoder: Literal["av", "decord"] = _option("av", "Engine", "The video decoder.")
    decoder_processes: int | None = _option(
        None, "Engine", "Videos decoded at once. Default: half the cores, 2 to 16.", ge=1)
    cache_dir: Path | None = _option(
        None, "Engine", "The embedding cache. Default: the user's cache folder.")
    cache_size: ByteSize = _option(
        "10GiB", "Engine", "Its limit, such as 500MB; 0 stores nothing.", validate_default=True)
    answer_cache: Path | None = _option(
        None, "Engine", "A folder that keeps the model's answers, for trying other rules.")

    max_video_seconds: float = _option(24 * 3600, "Limits", "The longest video.", gt=0)
    max_paper_seconds: float = _option(900, "Limits", "The longest video for --method paper.", gt=0)
    max_frame_side: int = _option(8192, "Limits", "The largest frame width or height.", ge=1)
    max_query_characters: int = _option(2000, "Limits", "The longest query.", ge=1)
    decoder_stall_seconds: float = _option(
        60, "Limits", "How long a decoder may make no progress.", ge=1)

    sample_fps: float = _option(3, "Frames", "Frames sampled a second.", ge=0.01, le=10)
    min_change: float | None = _option(
        None, "Frames", "Embed every frame that changes by more. Default: a budget of frames.",
        ge=0, le=1)
    frame_side: int | None = _option(
        None, "Frames", "Pixels a side for a model other than LLaVA. Default: the model's.",
        ge=64, le=2048, multiple_of=64)
    pooling: int | None = _option(
        None, "Frames", "LLaVA's tokens are pooled N x N. Default: the preset's.", ge=1, le=24)

    selection: Literal["dpp", "uniform", "medoids", "rerank", "top-k"] = _option(
        "dpp", "Keyframes", "How keyframes are chosen.")
    fixed_keyframes: int | None = _option(
        None, "Keyframes", "This many, in place of the stopping rule.", ge=1)
    visual_sigma: float = _option(
        _KERNEL.visual_sigma, "Keyframes", "The kernel's width in feature space.", ge=0.001)
    temporal_sigma_seconds: float = _option(
        _KERNEL.temporal_sigma_seconds, "Keyframes", "The kernel's width in time.", ge=0.001)
    relevance_temperature: float = _option(
        _KERNEL.relevance_temperature, "Keyframes", "Lower favours the best frames.", ge=0.001)
    min_score_range: float = _option(
        _KERNEL.min_score_range, "Keyframes", "The least range that cosines are scaled by.", gt=0)
    relevance_rule: Literal["scaled", "printed"] = _option(
        _KERNEL.relevance_rule, "Keyframes", "printed is the paper's formula.")
    stop_ratio: float = _option(
        _KERNEL.stop_ratio, "Keyframes", "Stop below this share of the first gain.", ge=0, le=1)
    stop_rule: Literal["residual", "printed"] = _option(
        _KERNEL.stop_rule, "Keyframes", "printed is the paper's formula.")
    tie_tolerance: float = _option(
        _KERNEL.tie_tolerance, "Keyframes", "Gains this near count as equal.", ge=0, lt=1)
    max_keyframes: int = _option(
        _KERNEL.max_keyframes, "Keyframes", "The most frames shown to the model.", ge=1, le=256)
    context_frames: int = _option(3, "Keyframes", "The most that refined adds.", ge=0, le=6)
    window_frames: int = _option(384, "Keyframes", "The most frames in a window.", ge=2, le=2700)
    max_windows: int = _option(3, "Keyframes", "The most that the model reads.", ge=1, le=32)
    route: Literal["adaptive", "fast", "slow"] = _option(
        "adaptive", "Keyframes", "The path for every query, or adaptive.")
    entropy_threshold: float = _option(
        0.45, "Keyframes", "Above it a query takes the slow path.", ge=0, le=1)

    slow_prompt: Literal["markup", "generic"] = _option(
        "markup", "Answers", "generic is plain chain of thought.")
    transcripts: bool = _option(False, "Answers", "Put the prompt and raw answer in each result.")
    max_answer_tokens: int = _option(512, "Answers", "The longest model answer.", ge=64, le=4096)
    model_weight: float | None = _option(
        None, "Answers", "What a sure answer adds to a cosine. Default: the model's own.", ge=0)
    smoothing_seconds: float = _option(1, "Answers", "Of the similarity curve.", ge=0, le=600)
    cut_similarity: float = _option(
        0.75, "Answers", "Neighbours less alike than this are a cut.", ge=-1, le=1)
    level_share: float = _option(
        0.65, "Answers", "The best span's level: this far from the peak to the floor.", ge=0, le=1)
    min_level_drop: float = _option(0.01, "Answers", "Its least distance below the peak.", gt=0)
    max_level_drop: float = _option(0.03, "Answers", "Its greatest distance below the peak.", gt=0)
    region_weight: float = _option(
        0.5, "Answers", "In refined, the share of a frame's best region.", ge=0, le=1)
    read_order: bool = _option(True, "Answers", "In refined, follow an order that a query states.")
    score_scale: float = _option(1, "Answers", "Multiplies a score's log odds; see fit.", gt=0)
    score_shift: float = _option(0, "Answers", "Is then added to them.")
    found_threshold: float | None = _option(
        None, "Answers", "The cosine that is just found, in place of a calibration.", ge=-1, le=1)

    # Files that `fit` wrote in release 0.2 hold these, and must still open.
    level_deviations: float | None = _RETIRED
    level_drop_share: float | None = _RETIRED
    found_margin: float | None = _RETIRED
    span_temperature: float | None = _RETIRED
    edge_bonus: float | None = _RETIRED
    # fmt: on

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None = None, **options: Any) -> Self:
        """`options` override `DART_VTG_*` variables, which override the TOML file `config`."""
        entries = _from_file(config) + _from_variables(os.environ) + _from_options(options)
        for name, origin, value in entries:
            if value is not None and name in cls.model_fields and group_of(name) == "Retired":
                logging.getLogger(__name__).warning("%s no longer has any effect", origin)
        return cls._from(entries)

    @classmethod
    def resolve(cls, settings: Self | None, **options: Any) -> Self:
        """Ready-made settings are taken as they are, with no variables read."""
        return settings.changed(**options) if settings else cls.load(**options)

    def changed(self, **options: Any) -> Self:
        """A checked copy. None leaves an option as it is."""
        if all(value is None and name in Settings.model_fields for name, value in options.items()):
            return self
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self._from(_from_options(given) + _from_options(options))

    def with_many_moments(self) -> Self:
        """For search and evaluation, whose `top_k` is larger unless it was given."""
        return self if "top_k" in self.model_fields_set else self.changed(top_k=_MANY_MOMENTS)

    def for_call(self, **options: Any) -> Self:
        """Like `changed`, for the options that need no other models and no other features."""
        changed = self.changed(**options)
        for name in options:
            is_free = group_of(name) in {"Moments", "Keyframes", "Answers", "Retired"}
            if options[name] is not None and not (is_free or name == "method"):
                raise SettingsError(f"{name} is fixed when the grounder is made; give it there")
        if changed.max_keyframes > self.max_keyframes:  # vLLM was sized for it
            raise SettingsError("a call cannot raise max_keyframes; give it to the grounder")
        return changed

    @classmethod
    def _from(cls, entries: list[_Entry]) -> Self:
        origins, values = {}, {}
        for name, origin, value in entries:
            if name not in cls.model_fields:
                raise SettingsError(f"{origin} is not an option{_suggestion(name)}")
            if value is not None:
                origins[name], values[name] = origin, value
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[-1]
            reason = fault["msg"].replace("Input should", "it should")
            reason = reason.removeprefix(f"Value error, {fault['input']!r} is not a time; ")
            reason = reason.removeprefix("Value error, ")
            raise SettingsError(
                f"{origins[str(fault['loc'][0])]} cannot be {fault['input']!r}: {reason}"
            ) from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.backend == "openai" and not self.base_url:
            raise SettingsError("--backend openai needs --base-url, the address of `vllm serve`")
        if self.base_url and self.backend not in {None, "openai"}:
            raise SettingsError(f"--base-url is for --backend openai, not {self.backend}")
        if self.min_level_drop > self.max_level_drop:
            raise SettingsError("--min-level-drop cannot exceed --max-level-drop")
        if self.to_seconds is not None and self.to_seconds <= self.from_seconds:
            raise SettingsError(
                f"--to ({self.to_seconds:g} s) must be later than --from ({self.from_seconds:g} s)"
            )
        if (self.fixed_keyframes or 0) > self.max_keyframes:
            raise SettingsError("--fixed-keyframes cannot exceed --max-keyframes")
        return self

    @property
    def chosen_method(self) -> Method:
        return METHODS[self.method or ("paper" if self.preset == "paper" else "refined")]

    @property
    def time_range(self) -> tuple[float, float]:
        return self.from_seconds, self.to_seconds or math.inf

    @property
    def frame_change(self) -> float:
        return self.chosen_method.min_change if self.min_change is None else self.min_change

    @property
    def is_sparse(self) -> bool:
        """Whether the engine chooses how many frames to embed: a budget of them, or all."""
        return self.min_change is None and self.chosen_method.min_change > 0

    def embeds_all(self, is_gpu: bool) -> bool:
        """Routing a language model's prompts needs every frame, and a GPU can afford them."""
        return is_gpu or bool(self.model or self.base_url or self.preset in {"llava", "timelens"})

    @property
    def cache_folder(self) -> Path:
        return (self.cache_dir or user_cache_path("dart-vtg")).expanduser().absolute()

    @property
    def decoder_count(self) -> int:
        return self.decoder_processes or min(max((os.cpu_count() or 1) // 2, 2), 16)

    @property
    def videos_in_flight(self) -> int:
        return _VIDEOS_PER_DECODER * self.decoder_count

    @property
    def kernel(self) -> KernelSettings:
        values = self.model_dump(include={f.name for f in fields(KernelSettings)})
        if self.fixed_keyframes:
            values |= {"max_keyframes": self.fixed_keyframes, "stop_ratio": 0}
        return KernelSettings(**values)


def group_of(name: str) -> str:
    return cast(dict[str, str], Settings.model_fields[name].json_schema_extra)["group"]


def flag(name: str) -> str:
    return _SHORT_FLAGS.get(name) or "--" + name.replace("_", "-")


def _from_file(path: str | os.PathLike[str] | None) -> list[_Entry]:
    if path is None:
        return []
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid UTF-8 TOML: {error}") from None
    return [(k.lower().replace("-", "_"), f'"{k}" in {path}', value) for k, value in table.items()]


def _from_variables(variables: Mapping[str, str]) -> list[_Entry]:
    return [
        (name.removeprefix(_VARIABLE_PREFIX).lower(), name, value or None)
        for name, value in variables.items()
        if name.startswith(_VARIABLE_PREFIX) and name != API_KEY_VARIABLE
    ]


def _from_options(options: Mapping[str, Any]) -> list[_Entry]:
    return [(name, flag(name), value) for name, value in options.items()]


def _suggestion(name: str) -> str:
    close = difflib.get_close_matches(name, Settings.model_fields, n=1)
    return f"; did you mean {close[0]}?" if close else ""
