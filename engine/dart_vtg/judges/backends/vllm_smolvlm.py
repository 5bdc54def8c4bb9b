"""vLLM's SmolVLM for frames below its own size. Imported by vLLM, in its own processes."""

from copy import deepcopy
from typing import Any

from vllm.model_executor.models import idefics3, smolvlm


class Idefics3ForConditionalGeneration(idefics3.Idefics3ForConditionalGeneration):  # type: ignore[misc]
    """The tower takes any size. Only the check of its input insists on the configured one."""

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        options = vllm_config.model_config.multimodal_config.mm_processor_kwargs
        self.config: Any = deepcopy(self.config)
        self.config.vision_config.image_size = options["max_image_size"]["longest_edge"]
        self.model.image_seq_len = options["image_seq_len"]


class SmolVLMForConditionalGeneration(Idefics3ForConditionalGeneration):
    _processor_factory = smolvlm.SmolVLMForConditionalGeneration._processor_factory
