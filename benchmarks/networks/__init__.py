"""The PyTorch models that are timed, and the peers that run them."""
