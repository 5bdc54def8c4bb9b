"""Qwen3-VL and TimeLens2 read a window as video, in the form that they were trained on."""
