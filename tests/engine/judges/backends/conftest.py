import pytest

from dart_vtg.judges.backends.chat import Chat
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.runtime.batching import Compute


@pytest.fixture(scope="session")
def load_transformers():
    def load(model, pooling=2, side=None, dtype="float32"):
        checkpoint = Checkpoint.find(model)
        chat = Chat.load(checkpoint, pooling, side)
        return TransformersEngine.load(checkpoint, chat, Device.choose("cpu", dtype), Compute())

    return load
