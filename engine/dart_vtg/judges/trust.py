"""Whether a language model's answers are worth having, judged by what the model is."""

from typing import Any

from dart_vtg.hooks import Hooks
from dart_vtg.settings import Settings

# What a sure answer adds to a frame's cosine: see "When it runs" in docs/language-model.md.
TRUSTED_WEIGHT = 0.03
TIE_BREAKING_WEIGHT = 0.001
# Models of about 4B parameters and more are this wide.
_TRUSTED_WIDTH = 2560


def is_large(config: Any) -> bool:
    """`config` is the model's, as transformers reads it."""
    return getattr(config.get_text_config(), "hidden_size", 0) >= _TRUSTED_WIDTH


def is_asked_for(settings: Settings, hooks: Hooks) -> bool:
    """Whether the caller wants the model to run, whatever it is worth."""
    return bool(
        settings.chosen_method.model_role == "answer"
        or settings.model_weight
        or settings.transcripts
        or "route" in settings.model_fields_set
        or hooks.selector
        or hooks.router
        or hooks.prompts
    )
