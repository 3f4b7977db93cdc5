"""The kernels that are timed, and the peers that run them."""
