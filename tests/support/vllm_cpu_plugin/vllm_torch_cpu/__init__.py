"""Runs vLLM's CUDA wheel on a CPU, for tests. vLLM finds it when its parent is on the path."""


def register():
    return "vllm_torch_cpu.platform.TorchCpuPlatform"
