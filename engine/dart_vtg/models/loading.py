"""Chooses the device and the models that the settings and the hardware call for."""

from importlib.util import find_spec
from pathlib import Path

from dart_vtg.errors import SettingsError
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Encoder
from dart_vtg.models.presets import Hardware, Setup, choose
from dart_vtg.settings import Settings

_GEMMA_VOCABULARY = 256_000  # the first SigLIP has another
_CONVERTED_FILES = "model.safetensors", "tokenizer.json", "preprocessor_config.json"
_BASE_SHAPE = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
}


class Loader:
    """Creating one checks the encoder's name, so that a typo is refused before anything loads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = Device.choose(settings.device, settings.dtype)
        self.device.cap_memory(settings.gpu_memory_fraction)
        self.hardware = Hardware(self.device.gpu_memory_bytes, bool(find_spec("vllm")))
        self.choice = choose(settings, self.hardware)
        self._encoder = Checkpoint.find(self.choice.encoder)
        may_be_int8 = settings.dtype in {"auto", "int8"} and not self.device.is_gpu
        is_int8 = may_be_int8 and _is_siglip2_base(self._encoder)
        if settings.dtype == "int8" and not is_int8:
            raise SettingsError("--dtype int8 is for SigLIP 2 base on a CPU; use --dtype auto")
        self.setup = Setup(
            preset=self.choice.preset,
            method=settings.chosen_method.name,
            encoder=self._encoder.name,
            encoder_revision=self._encoder.revision,
            model=None,
            model_revision=None,
            backend=None,
            device=self.device.name,
            dtype="int8" if is_int8 else self.device.dtype_name,
        )

    def load_encoder(self) -> Encoder:
        if self.setup.dtype == "int8":
            from dart_vtg.models.int8.encoder import Int8Encoder

            return Int8Encoder(self._encoder, self.device)

        from transformers import AutoConfig

        from dart_vtg.models.image_encoder import ImageEncoder
        from dart_vtg.models.video_encoder import MODEL_TYPE, VideoEncoder

        if self._encoder.load(AutoConfig).model_type == MODEL_TYPE:
            return VideoEncoder(self._encoder, self.device)
        return ImageEncoder.load(self._encoder, self.device)


def _is_siglip2_base(checkpoint: Checkpoint) -> bool:
    """At any resolution. It is the one model whose accuracy in int8 has been measured."""
    if checkpoint.is_folder:
        if not all(Path(checkpoint.name, name).exists() for name in _CONVERTED_FILES):
            return False
    elif not checkpoint.name.lower().startswith("google/siglip2-base-"):
        return False  # only a request would tell which files another repository has
    with checkpoint.explaining_failure():
        config = checkpoint.read_json("config.json")
        if config.get("model_type") != "siglip":
            return False
        text, vision = config.get("text_config", {}), config.get("vision_config", {})
        images = checkpoint.read_json("preprocessor_config.json")
        return (
            images.get("image_mean") == images.get("image_std") == [0.5] * 3
            and text.get("vocab_size") == _GEMMA_VOCABULARY
            and config.get("dtype", config.get("torch_dtype")) in {None, "float32"}
            and all(
                tower.get(name, value) == value
                for tower in (text, vision)
                for name, value in _BASE_SHAPE.items()
            )
        )
