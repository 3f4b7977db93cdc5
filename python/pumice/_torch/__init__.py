"""PyTorch models, which come in as graphs of ATen operators."""
