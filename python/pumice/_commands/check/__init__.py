"""`pumice check`: finds where Pumice's results first differ from ONNX Runtime's."""
