"""`pumice check`: finds where Pumice and ONNX Runtime part."""
