"""Chooses the device and the models that the settings and the hardware call for."""

from importlib.util import find_spec

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Encoder
from dart_vtg.models.presets import Hardware, Setup, choose
from dart_vtg.settings import Settings


class Loader:
    """Creating one checks the encoder's name, so that a typo is refused before anything loads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = Device.choose(settings.device, settings.dtype)
        self.device.cap_memory(settings.gpu_memory_fraction)
        self.hardware = Hardware(self.device.gpu_memory_bytes, bool(find_spec("vllm")))
        self.choice = choose(settings, self.hardware)
        self._encoder = Checkpoint.find(self.choice.encoder)
        self.setup = Setup(
            preset=self.choice.preset,
            method=settings.chosen_method.name,
            encoder=self._encoder.name,
            encoder_revision=self._encoder.revision,
            model=None,
            model_revision=None,
            backend=None,
            device=self.device.name,
            dtype=self.device.dtype_name,
        )

    def load_encoder(self) -> Encoder:
        from transformers import AutoConfig

        from dart_vtg.models.image_encoder import ImageEncoder
        from dart_vtg.models.video_encoder import MODEL_TYPE, VideoEncoder

        if self._encoder.load(AutoConfig).model_type == MODEL_TYPE:
            return VideoEncoder(self._encoder, self.device)
        return ImageEncoder.load(self._encoder, self.device)
