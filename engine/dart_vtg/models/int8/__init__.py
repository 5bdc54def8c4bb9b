"""SigLIP 2 base in 8-bit integers on ONNX Runtime: the encoder of a CPU."""
