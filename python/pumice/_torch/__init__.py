"""PyTorch models, which come in through PyTorch's own ONNX exporter."""
