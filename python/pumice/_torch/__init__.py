"""PyTorch models, which come in as graphs of ATen operators."""

import importlib.util

from pumice._errors import UnsupportedError

if importlib.util.find_spec("torch") is None:
    raise UnsupportedError("a model from PyTorch needs PyTorch; install pumice[torch]")
