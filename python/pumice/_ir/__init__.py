"""Builds models in the pumice dialect. Nothing here knows about ONNX."""
