"""8-bit integers on ONNX Runtime: SigLIP 2 base, a CPU's encoder, and the sentence encoder."""
