"""What decides a result, apart from the video and the query."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from dart_vtg.models.presets import Setup
from dart_vtg.settings import Settings

# These decide where and how fast a row is done, or are recorded in the setup as resolved.
_NO_EFFECT = {
    *("method", "model", "encoder", "preset", "backend", "dtype", "device", "base_url"),
    *("backend_api_key", "tensor_parallel", "gpu_memory_fraction", "decoder_processes"),
    *("cache_dir", "cache_size", "decoder_stall_seconds", "max_video_seconds"),
    *("max_paper_seconds", "max_frame_side", "max_query_characters", "answer_cache"),
}
# The options of the first parts ever stored. Any other counts only when it is not at its default.
_ALWAYS_COUNTED = {
    *("top_k", "vllm_options", "decoder", "sample_fps", "visual_sigma", "temporal_sigma_seconds"),
    *("relevance_temperature", "min_score_range", "relevance_rule", "stop_ratio", "stop_rule"),
    *("tie_tolerance", "max_keyframes", "context_frames", "window_frames", "entropy_threshold"),
    *("pooling", "max_answer_tokens", "model_weight", "smoothing_seconds", "cut_similarity"),
    *("level_deviations", "min_level_drop", "max_level_drop", "level_drop_share"),
    "found_threshold",
}


def settings_record(settings: Settings, setup: Setup) -> dict[str, Any]:
    models = {name: value for name, value in asdict(setup).items() if name != "device"}
    # Validated again, so that a default of 3 and a given 3.0 are one value.
    checked = Settings(**settings.model_dump(exclude=_NO_EFFECT))
    changed = checked.model_dump(exclude=_NO_EFFECT, exclude_defaults=True)
    values = checked.model_dump(include=_ALWAYS_COUNTED) | changed
    return {"setup": models, "settings": values, "method_version": settings.chosen_method.version}


def fingerprint(settings: Settings, setup: Setup) -> str:
    """Stored parts are found by this."""
    text = json.dumps(settings_record(settings, setup), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
