"""ONNX Runtime, set up to run one small input on each of many threads."""

from pathlib import Path
from typing import Any

import onnxruntime


def session_of(model: bytes | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Its rewrites take time at every start, and make these graphs slower.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
